#!/usr/bin/env bash
# Installs tercel in a clean environment outside the checkout, and runs the tests of the tutorial,
# the server, video from Python and the shell's completion on that. .ci/run leaves it out.
#
#   scripts/test-wheel.sh WHEEL   One of scripts/build-release.sh's, for this machine's Python
#   scripts/test-wheel.sh         The last commit, which pip builds from its Git URL
wheel=${1:+$(realpath "$1")}
source "$(dirname "$0")/common.sh"

need_packages python3-venv
need_video ffmpeg gstreamer1.0-tools
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset CCACHE_BASEDIR PYTHONPATH

if [[ -z $wheel ]]; then
  need_build_packages
  need_packages git python3-dev
  # With a build folder where the checkout has its own, ccache serves what has been compiled here.
  export SKBUILD_BUILD_DIR=build CC=${CC:-cc} CXX=${CXX:-c++}
  printf '#!/bin/sh\nCCACHE_BASEDIR=$(dirname "$PWD") exec ccache "$@"\n' >"$scratch/launcher"
  chmod +x "$scratch/launcher"
  export CMAKE_ARGS="${CMAKE_ARGS:-} -DCCACHE=$scratch/launcher"
fi

cd "$scratch"
python3 -m venv venv
install=(venv/bin/pip install --quiet --disable-pip-version-check --no-compile)
"${install[@]}" "${wheel:-git+file://$checkout}"
venv/bin/python -c 'import tercel'  # With nothing but what it asks for.
venv/bin/tercel doctor | grep '^found  *video'
test -f venv/share/bash-completion/completions/tercel

# Nothing but the C library's own files may be needed.
if readelf -d venv/bin/tercel venv/lib/python*/site-packages/tercel/_core*.so |
  grep -E 'NEEDED|PATH' | grep -vE 'lib(c|m|dl|rt|pthread|gcc_s)\.so|ld-linux'; then
  exit 1
fi

"${install[@]}" onnx onnxruntime 'opencv-python-headless<5' pillow pytest pytest-timeout \
  'tritonclient[http]'
TERCEL_PROGRAM=$scratch/venv/bin/tercel venv/bin/python -m pytest -p no:cacheprovider \
  "$checkout"/tests/python/test_{tutorial,serve,jetson}.py \
  "$checkout"/tests/python/test_command_line.py::test_bash_completes
