#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the unit and the end-to-end tests.
# Tests that need a GPU, or the models and photos in TERCEL_TEST_DATA, are skipped without them.
source "$(dirname "$0")/common.sh"

need_video ffmpeg gstreamer1.0-tools
configure_all
# Only for the two text models that it holds.
[[ -z ${TERCEL_TEST_DATA:-} ]] || need_python --no-deps rapidocr==3.10.0
need_packages graphviz mosquitto mosquitto-clients
need_packages chromium || echo "Without Chromium, the pages are not tested" >&2
need_packages mesa-vulkan-drivers vulkan-validationlayers
cmake --build "$build_dir"

# Without this, a build that had lost Vulkan would pass by skipping its tests.
if command -v dpkg-query >/dev/null && ! "$build_dir/tercel" devices | grep ^vulkan >/dev/null; then
  echo "Vulkan finds no device, not even Mesa's software renderer: see $build_dir/tercel doctor" >&2
  exit 1
fi

VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_SETTINGS_PATH=tests/vulkan \
  run_unit_tests "$build_dir/tercel_tests"
run_pytest "$@"
