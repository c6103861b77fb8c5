#!/usr/bin/env bash
# Installs tercel in two clean environments outside the checkout: the last commit, as a wheel and
# from Git. Then it classifies and detects in each. It takes two more builds, so .ci/run leaves it
# out. Give the three arguments as absolute paths, or the models by name.
#
#   scripts/test-wheel.sh CLASSIFIER DETECTOR PHOTO
source "$(dirname "$0")/common.sh"

(($# == 3)) || { echo "usage: scripts/test-wheel.sh CLASSIFIER DETECTOR PHOTO" >&2; exit 2; }
need_build_packages
need_packages git python3-dev python3-venv
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# With a build folder where the checkout has its own, ccache serves what has been compiled here.
unset CCACHE_BASEDIR PYTHONPATH
export SKBUILD_BUILD_DIR=build CC=${CC:-cc} CXX=${CXX:-c++} CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
printf '#!/bin/sh\nCCACHE_BASEDIR=$(dirname "$PWD") exec ccache "$@"\n' >"$scratch/launcher"
chmod +x "$scratch/launcher"
export CMAKE_ARGS="${CMAKE_ARGS:-} -DCCACHE=$scratch/launcher"

# try ENVIRONMENT WHAT_TO_INSTALL
try() {
  local venv=$scratch/$1 classifier=${arguments[0]} detector=${arguments[1]} photo=${arguments[2]}
  echo "== $1"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$2"
  "$venv/bin/tercel" classify "$classifier" "$photo"
  "$venv/bin/tercel" detect "$detector" "$photo" -o "$venv/program.jpg"
  "$venv/bin/python" -I - "$classifier" "$detector" "$photo" "$venv/python.jpg" <<'PYTHON'
import sys
import tercel

_, classifier, detector, photo, drawn = sys.argv
print(tercel.Classifier(classifier)(photo))
found = tercel.Detector(detector)(photo)
assert found, "nothing was detected"
print(found)
found.save(drawn)
PYTHON
  cmp "$venv/program.jpg" "$venv/python.jpg"

  # Nothing but the C library's own files may be needed.
  if readelf -d "$venv/bin/tercel" "$venv"/lib/python*/site-packages/tercel/_core*.so |
    grep NEEDED | grep -vE 'lib(c|m|dl|rt|pthread|gcc_s)\.so|ld-linux'; then
    exit 1
  fi
}

arguments=("$@")
python3 -m venv "$scratch/wheel"
python3 -m venv "$scratch/git"
git clone --quiet "$checkout" "$scratch/source"
"$scratch/wheel/bin/pip" wheel --quiet --disable-pip-version-check --no-deps -w "$scratch" \
  "$scratch/source"
rm -rf "$scratch/source"
du -h "$scratch"/*.whl
try wheel "$scratch"/*.whl
try git "git+file://$checkout"
