#!/usr/bin/env bash
# Installs what is missing, builds tercel for this machine, names what a photo shows, and draws its
# objects' boxes.
#
#     scripts/demo.sh [PHOTO [CLASSIFIER [DETECTOR]]]
#
# The models are fetched from Hugging Face once, unless you name files of your own. With a
# classifier of your own and no detector, nothing is drawn.
absolute() { if [[ -e $1 ]]; then realpath -- "$1"; else echo "$1"; fi; }
photo=$(absolute "${1:-}")
classifier=$(absolute "${2:-resnet-50}")
detector=$(absolute "${3:-}")
[[ -n ${2:-} ]] || detector=${detector:-detr-resnet-50}
source "$(dirname "$0")/common.sh"

TERCEL_HARDWARE=${TERCEL_HARDWARE:-native} scripts/build.sh
tercel=$build_dir/tercel

if [[ -z $photo ]]; then
  # Chelsea the cat, by Stefan van der Walt (CC0), whom scikit-image ships.
  photo=$build_dir/demo/skimage/data/chelsea.png
  if [[ ! -f $photo ]]; then
    need_python pip
    "$python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
      --target "$build_dir/demo" scikit-image >&2 || true
  fi
fi
if [[ ! -f $photo ]]; then
  echo "There is no photo at $photo. Pass one: scripts/demo.sh PHOTO" >&2
  exit 1
fi

# run ARGUMENT...: shows a command, then runs it.
run() {
  printf '\n$ tercel %s\n' "$*"
  "$tercel" "$@" || {
    echo "Without a network, pass a model of your own: scripts/demo.sh PHOTO MODEL.onnx" >&2
    exit 1
  }
}

run classify "$classifier" "$photo"
run bench "$classifier" --picture "$photo" --duration 1
if [[ -n $detector ]]; then
  run detect "$detector" "$photo" -o "$build_dir/demo/boxes.png"
  echo "The boxes are drawn in $(realpath "$build_dir/demo/boxes.png")"
fi
