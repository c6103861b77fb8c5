#!/usr/bin/env bash
# Installs what is missing and builds build/tercel, with CUDA if nvcc is on the PATH.
# Arguments go to CMake, as in: scripts/build.sh -DTERCEL_CUDA=OFF
source "$(dirname "$0")/common.sh"

configure "$@"
cmake --build "$build_dir" --target tercel_program tercel_element >&2
