#!/usr/bin/env bash
# Builds what a release holds, into build/release. It runs on Debian 12 for x86, and needs micromamba.
#
#   scripts/build-release.sh x86_64 [PYTHON_VERSION...]  An archive, and a wheel for each version
#   scripts/build-release.sh aarch64                     An archive, without CUDA
#
# The compiler and an old glibc come from conda-forge, so that the results start on old systems.
source "$(dirname "$0")/common.sh"

machine=${1:-}
pythons=("${@:2}")
case $machine in
  x86_64) # The oldest glibc that CUDA 13 runs on.
    conda_name=64 debian_name=amd64 glibc=2.28 flags=()
    ((${#pythons[@]})) || pythons=(3.10 3.11 3.12 3.13 3.14)
    tools=(micromamba nvcc) ;;
  aarch64) # JetPack 4 has glibc 2.27.
    conda_name=aarch64 debian_name=arm64 glibc=2.17 pythons=()
    flags=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DTERCEL_CUDA=OFF)
    tools=(micromamba) ;;
  *) echo "usage: scripts/build-release.sh x86_64 [PYTHON_VERSION...] | aarch64" >&2; exit 2 ;;
esac
for tool in "${tools[@]}"; do
  command -v "$tool" >/dev/null || { echo "Put $tool on the PATH" >&2; exit 1; }
done
need_packages cmake ninja-build ccache fonts-dejavu-core glslang-tools pkg-config qemu-user

release=$(realpath -m "$build_dir/release")
work=$(realpath -m "$build_dir/release-$machine")
triple=$machine-conda-linux-gnu
sysroot=$work/compiler/$triple/sysroot
usr=$work/libraries/usr
lib=$usr/lib/$machine-linux-gnu

built_in=(libboost1.74-dev libcli11-dev libexif-dev libfmt-dev libjpeg62-turbo-dev libpng-dev
  libprotozero-dev libstb-dev libwebp-dev libxxhash-dev libyaml-dev nettle-dev nlohmann-json3-dev
  zlib1g-dev libffmpeg-nvenc-dev)
loaded_later=(libcurl4-openssl-dev libheif-dev libmosquitto-dev libtiff-dev libvulkan-dev
  libglib2.0-{dev,0} libgstreamer1.0-{dev,0} libgstreamer-plugins-base1.0-{dev,0}
  libgstrtspserver-1.0-dev)

# from_conda FOLDER PACKAGE...
from_conda() {
  [[ -d $1 ]] ||
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >&2
}

# Debian's static libraries call nothing that an old glibc lacks. They are unpacked, not installed.
unpack_libraries() {
  mkdir -p "$work"/apt/{lists/partial,packages}
  local package apt=(apt-get -qq -oAPT::Architecture="$debian_name"
    -oAPT::Architectures="$debian_name" -oDir::State::Lists="$work/apt/lists" -oDir::Cache="$work/apt")
  "${apt[@]}" update
  (cd "$work/apt/packages" &&
    "${apt[@]}" download "${built_in[@]}" "${loaded_later[@]}" libfmt9 libnettle8 fonts-dejavu-core)
  for package in "$work"/apt/packages/*.deb; do dpkg -x "$package" "$work/unpacked"; done
  # What GStreamer itself is built from is not needed to link against it.
  sed -i /^Requires.private/d "$work/unpacked/usr/lib/$machine-linux-gnu"/pkgconfig/*.pc
  mv "$work/unpacked" "$work/libraries"
}

write_notices() {
  local package
  for package in "${built_in[@]}" fonts-dejavu-core; do
    printf '\n==== %s ====\n\n' "$package"
    cat "$usr/share/doc/$package/copyright"
  done
  tail -v -n +1 /usr/share/common-licenses/{LGPL-2.1,LGPL-3,GPL-3}
}

build_archive() {
  local name=tercel-linux-$machine
  rm -rf "$work/build/CMakeCache.txt" "${work:?}/$name" # A wheel's build leaves its settings there.
  cmake -S . -B "$work/build" -G Ninja --log-level=NOTICE "${flags[@]}" >&2
  cmake --build "$work/build" --target tercel_program tercel_c tercel_element >&2
  cmake --install "$work/build" --component runtime --prefix "$work/$name" >&2
  # It must start on the old glibc itself.
  "qemu-$machine" -L "$sysroot" -E LD_LIBRARY_PATH="$sysroot/lib64" "$work/$name/bin/tercel" --version
  tar -czf "$release/$name.tar.gz" --owner 0 --group 0 -C "$work" "$name"
}

# In the archive's folder, so that only the bindings are compiled. GStreamer stays the system's own,
# since it must match its plugins.
build_wheel() {
  from_conda "$work/python$1" "python=$1" pip
  rm -rf "$work/wheel"
  CMAKE_ARGS=${flags[*]} "$work/python$1/bin/python" -m pip wheel --quiet --no-deps \
    --config-settings build-dir="$work/build" --wheel-dir "$work/wheel" . >&2
  PATH=$(dirname "$python"):$PATH auditwheel repair --plat "manylinux_${glibc/./_}_$machine" --only-plat \
    --exclude 'libgst*' --exclude 'libglib*' --exclude 'libgobject*' \
    --wheel-dir "$release" "$work"/wheel/*.whl >&2
}

mkdir -p "$release" "$work"
from_conda "$work/compiler" "gxx_impl_linux-$conda_name=14" "sysroot_linux-$conda_name=$glibc"
rm -f "$work/compiler/lib/gcc/$triple"/*/specs # It would have the results look for libraries here.
[[ -d $usr ]] || unpack_libraries
write_notices >"$work/NOTICES"
((${#pythons[@]} == 0)) || need_python auditwheel patchelf

export CC=$work/compiler/bin/$triple-gcc CXX=$work/compiler/bin/$triple-g++
# g++ 14 warns falsely of fmt 9, by the page. Warnings are the business of the everyday build.
export CXXFLAGS="-w -isystem $usr/include -isystem $usr/include/$machine-linux-gnu"
export CUDAHOSTCXX=$CXX CUDAFLAGS=$CXXFLAGS LDFLAGS="-s -static-libstdc++ -Wl,--exclude-libs,ALL"
export CMAKE_PREFIX_PATH=$usr:$lib/cmake CMAKE_LIBRARY_PATH=$lib
export CMAKE_INCLUDE_PATH=$usr/include/$machine-linux-gnu
export PKG_CONFIG_SYSROOT_DIR=$work/libraries PKG_CONFIG_LIBDIR=$lib/pkgconfig
flags+=(-DTERCEL_HARDWARE=all -DTERCEL_TESTS=OFF -DTERCEL_NOTICES="$work/NOTICES"
  -DCMAKE_INSTALL_LIBDIR=lib -DCUDAToolkit_rt_LIBRARY=rt --no-warn-unused-cli)

build_archive
for version in "${pythons[@]}"; do build_wheel "$version"; done
du -h "$release"/*
