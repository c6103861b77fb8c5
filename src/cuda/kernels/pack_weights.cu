#include "cuda/kernels/pack_weights.h"
#include "cuda/kernels/vectors.cuh"

namespace tercel::cuda {
namespace {

__device__ float plain_weight(const PackArguments& arguments, std::int64_t source) {
  float weight = 0;
  if (source != zero_weight) {
    visit_elements(arguments.from, arguments.element,
                   [&](const auto* from) { weight = from[source]; });
  }
  return weight;
}

template <bool Reorders>
__global__ void pack_halves_kernel(const PackArguments arguments) {
  const int index = thread_number(false);
  if (index >= arguments.count) return;
  const float weight = plain_weight(
      arguments, Reorders ? packed_source(arguments.plain, arguments.layout, index) : index);
  const __half narrow = __float2half(weight);
  if (isfinite(weight) && __hisinf(narrow) != 0) *arguments.overflowed = 1;
  static_cast<__half*>(arguments.to)[index] = narrow;
}

__global__ void pack_pairs_kernel(const PackArguments arguments) {
  const int index = thread_number(false);
  if (index >= arguments.count) return;
  const PlainWeights& plain = arguments.plain;
  const std::int64_t source = packed_source(plain, arguments.layout, index);
  char2 pair{};
  if (source != zero_weight) {
    const std::int64_t filter = source / plain.taps / plain.group_inputs;
    const std::int64_t input = source / plain.taps % plain.group_inputs * 2;
    const auto* first = static_cast<const signed char*>(arguments.from) +
                        (filter * arguments.byte_inputs + input) * plain.taps + source % plain.taps;
    pair.x = first[0];
    if (input + 1 < arguments.byte_inputs) pair.y = first[plain.taps];
  }
  static_cast<char2*>(arguments.to)[index] = pair;
}

__global__ void pack_floats_kernel(const PackArguments arguments) {
  const int index = thread_number(false);
  if (index >= arguments.count) return;
  static_cast<float*>(arguments.to)[index] =
      plain_weight(arguments, transposed_source(arguments.plain, index));
}

}  // namespace

Entry<PackArguments> pack_for_tensor_cores() { return pack_halves_kernel<true>; }
Entry<PackArguments> narrow_weights() { return pack_halves_kernel<false>; }
Entry<PackArguments> pack_pairs_of_bytes() { return pack_pairs_kernel; }
Entry<PackArguments> pack_for_fp32() { return pack_floats_kernel; }

}  // namespace tercel::cuda
