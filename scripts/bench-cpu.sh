#!/usr/bin/env bash
# Builds tercel, exports the benchmark networks, and times them against ONNX Runtime and OpenVINO.
# Arguments go to bench/cpu.py; try --help.
source "$(dirname "$0")/common.sh"

configure
cmake --build "$build_dir" --target tercel_program >&2
need_python matplotlib numpy onnx onnxruntime openvino timm torch torchvision

TERCEL_PROGRAM=$build_dir/tercel "$python" bench/cpu.py --folder "$build_dir/networks" "$@"
