# What the other scripts share. Source it; it moves to the root of the checkout.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_dir=${TERCEL_BUILD_DIR:-build}

# Lets checkouts in different folders share compiled objects.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros  # Or it would pass over precompiled headers.

# need_packages NAME...: installs those of these Debian or Ubuntu packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so make sure that you have the like of: $*" >&2
    return
  fi
  local name missing=() as_root=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  # apt gives up if another script is using it, so they take turns.
  flock scripts "${as_root[@]}" apt-get update -qq >&2
  flock scripts "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_python PIP_ARGUMENT...: installs into the build folder's environment, and sets $python.
# An environment named by TERCEL_VENV is used as it is.
need_python() {
  local venv=${TERCEL_VENV:-$build_dir/venv}
  python=$venv/bin/python
  [[ -z ${TERCEL_VENV:-} ]] || return 0
  if [[ ! -x $venv/bin/pip ]]; then
    need_packages python3 python3-venv
    python3 -m venv "$venv"
  fi
  "$python" -m pip install --quiet --disable-pip-version-check --no-compile "$@" >&2
}

# Video is optional: TERCEL_VIDEO=0 installs none of GStreamer.
need_video() {
  [[ ${TERCEL_VIDEO:-1} != 0 ]] || return 0
  need_packages pkg-config libgstreamer-plugins-base1.0-dev libgstrtspserver-1.0-dev \
    gstreamer1.0-libav gstreamer1.0-x gstreamer1.0-plugins-{base,good,bad,ugly} "$@"
}

need_build_packages() {
  need_packages g++ cmake ninja-build ccache fonts-dejavu-core libcli11-dev \
    libcurl4-openssl-dev libexif-dev libfmt-dev libgtest-dev libjpeg-dev libpng-dev \
    libprotozero-dev libstb-dev libxxhash-dev libyaml-dev nettle-dev nlohmann-json3-dev zlib1g-dev
  need_packages libboost-dev libheif-dev libtiff-dev libwebp-dev
  need_packages glslang-tools libffmpeg-nvenc-dev libmosquitto-dev libvulkan-dev
  need_video
}

configure() {
  need_build_packages
  cmake -S . -B "$build_dir" -G Ninja --log-level=NOTICE \
    -DTERCEL_HARDWARE="${TERCEL_HARDWARE:-common}" "$@" >&2
}

# configure_all: as for the tests, with the Python package. Sets $python.
configure_all() {
  need_packages python3-dev
  need_python -r tests/python/requirements.txt
  configure -DTERCEL_PYTHON=ON -DPython_EXECUTABLE="$(realpath --no-symlinks "$python")"
}

# configure_sanitized NAME SANITIZERS CMAKE_FLAG...: for the CPU, in a folder of that name, which
# becomes $build_dir.
configure_sanitized() {
  need_packages clang-19 libclang-rt-19-dev llvm-19
  build_dir=$build_dir/$1
  configure -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_C_COMPILER=clang-19 -DTERCEL_CUDA=OFF \
    -DTERCEL_VULKAN=OFF -DTERCEL_GSTREAMER=OFF -DCMAKE_BUILD_TYPE=None -DTERCEL_SANITIZE="$2" "${@:3}"
}

# run_unit_tests COMMAND...: with a share of the tests on each core. One that hangs fails.
run_unit_tests() {
  seq 0 $(($(nproc) - 1)) |
    xargs -P0 -I{} env GTEST_TOTAL_SHARDS="$(nproc)" GTEST_SHARD_INDEX={} \
      timeout --foreground --verbose 20m "$@" --gtest_brief=1
}

# run_pytest ARGUMENT...: on the program of the build folder, with a share of the files on each core.
run_pytest() {
  TERCEL_PROGRAM=$build_dir/tercel "$python" -m pytest -n "$(nproc)" --maxprocesses 8 \
    --dist loadfile --no-loadscope-reorder "$@"
}

# skip_if_passed PATH...: ends the calling script if it has passed before with the same contents of
# these paths, the same scripts, the same packages and the same test data. The script must end with
# `remember_passing`.
skip_if_passed() {
  local hash
  hash=$({
    git ls-files -z --cached --others --exclude-standard CMakeLists.txt cmake scripts "$@" |
      xargs -0 sha256sum 2>&1
    dpkg-query -W
    [[ -z ${python:-} ]] || "$python" -m pip list --disable-pip-version-check
    [[ -z ${TERCEL_TEST_DATA:-} ]] || find "$TERCEL_TEST_DATA" -type f -printf '%P %s\n' | sort
    grep -m1 -E '^(flags|Features)' /proc/cpuinfo
    env | sort | sed -n /^TERCEL_/p
  } 2>&1 | sha256sum | cut -c1-32) || return 0
  passing_mark=${XDG_CACHE_HOME:-$HOME/.cache}/tercel-checks/$(basename "$0")-$hash
  [[ -e $passing_mark ]] || return 0
  echo "$(basename "$0") has passed before, on the same inputs"
  exit 0
}

remember_passing() {
  [[ -z ${passing_mark:-} ]] || install -D /dev/null "$passing_mark"
}
