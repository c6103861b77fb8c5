#!/usr/bin/env bash
# scripts/fuzz.sh FORMAT [SECONDS]: fuzzes one reader under the address and undefined-behaviour
# sanitizers, starting from the files that the end-to-end tests generate. Findings are left in
# build/fuzz/FORMAT.
source "$(dirname "$0")/common.sh"

format=${1:-}
case $format in
  onnx) names='*.onnx' ;;
  engine) names='*.tercel' ;;
  darknet) names='*.cfg' ;;
  npy) names='*.npy' ;;
  cache) names='*.cache' ;;
  nvinfer) names='*.txt' ;;
  *) echo "Name a format: onnx, engine, darknet, npy, cache or nvinfer" >&2 && exit 2 ;;
esac

samples=$(realpath -m "$build_dir/samples")
[[ -d $samples ]] || scripts/test.sh --basetemp "$samples"
configure_sanitized fuzz address,undefined,fuzzer-no-link
cmake --build "$build_dir" --target tercel_fuzz >&2

mkdir -p "$build_dir/$format/corpus"
cd "$build_dir/$format"
find "$samples" -type f -name "$names" -size -32k -exec cp --backup=numbered -t corpus {} +

# Huge tensors are refused when their memory cannot be had, so allocations must be able to fail.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256
TERCEL_FUZZ_FORMAT=$format TERCEL_CACHE_MB=0 ../tercel_fuzz corpus -max_total_time="${2:-600}" \
  -fork=1 -ignore_crashes=1 -timeout=10 -max_len=32768 -rss_limit_mb=4000 -malloc_limit_mb=1000000000
