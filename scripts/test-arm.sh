#!/usr/bin/env bash
# Cross-compiles the core for 64-bit Arm, and runs the CPU kernels' tests on NEON under QEMU. With
# TERCEL_TEST_DATA they include a trained model.
source "$(dirname "$0")/common.sh"

need_packages g++-aarch64-linux-gnu qemu-user googletest
need_build_packages
skip_if_passed include src/{base,graph,ops,formats,passes,runtime,cpu,gpu,cuda,vulkan,compiler,engine} \
  tests/{CMakeLists.txt,support,cpu,kernels}
build_dir=$build_dir/aarch64
# Unoptimised, which halves the build. The kernels and the reference ask for their own levels.
configure -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_EXE_LINKER_FLAGS=-static -DTERCEL_CUDA=OFF -DTERCEL_CORE_ONLY=ON -DTERCEL_VULKAN=OFF \
  -Dfmt_DIR="$(dirname "$(dpkg -L libfmt-dev | grep /fmt-config.cmake)")" \
  -DTERCEL_TEST_FOLDERS="cpu;kernels"
cmake --build "$build_dir" --target tercel_tests

# The test that is left out is sized to fill a GPU, and its reference takes minutes under emulation.
TERCEL_TEST_FEWER_SEEDS=1 run_unit_tests qemu-aarch64 "$build_dir/tercel_tests" \
  --gtest_filter='Cpu*:*/cpu-*MoreTiles*'
# A core without the dot product has its own products of bytes.
TERCEL_TEST_FEWER_SEEDS=1 run_unit_tests qemu-aarch64 -cpu cortex-a57 "$build_dir/tercel_tests" \
  --gtest_filter='CpuIntegers*:*Quantized*Geometry/cpu'
remember_passing
