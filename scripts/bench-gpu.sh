#!/usr/bin/env bash
# Builds tercel, exports the benchmark networks, and times them against PyTorch with cuDNN.
# Arguments go to bench/gpu.py; try --help.
source "$(dirname "$0")/common.sh"

configure
cmake --build "$build_dir" --target tercel_program >&2
need_python matplotlib numpy onnx torch torchvision

TERCEL_PROGRAM=$build_dir/tercel "$python" bench/gpu.py "$@"
