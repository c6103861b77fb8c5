#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the unit and the end-to-end tests.
# Tests that need a GPU, or the models and photos in TERCEL_TEST_DATA, are skipped without them.
source "$(dirname "$0")/common.sh"

need_video ffmpeg gstreamer1.0-tools libgstrtspserver-1.0-0
configure_all
need_packages graphviz
need_packages chromium || echo "Without Chromium, the page of \`inspect\` is not tested" >&2
cmake --build "$build_dir"

"$build_dir/tercel_tests" --gtest_brief=1
TERCEL_PROGRAM=$build_dir/tercel "$python" -m pytest "$@"
