#pragma once

// Single elements of any type. Floats and bytes have vectors.cuh for speed; these trade it for
// short code, since integer tensors are small.

#include <limits>

#include "cuda/kernels/strided.cuh"
#include "ops/fault.h"

namespace tercel::cuda {

template <class Visitor>
__device__ auto visit_integers(void* data, Element element, Visitor visitor) {
  switch (element) {
    case Element::i64: return visitor(static_cast<std::int64_t*>(data));
    case Element::i32: return visitor(static_cast<std::int32_t*>(data));
    case Element::u32: return visitor(static_cast<std::uint32_t*>(data));
    case Element::i16: return visitor(static_cast<std::int16_t*>(data));
    case Element::u16: return visitor(static_cast<std::uint16_t*>(data));
    case Element::i8: return visitor(static_cast<std::int8_t*>(data));
    default: return visitor(static_cast<std::uint8_t*>(data));
  }
}

__device__ inline std::int64_t load_integer(const Strided& tensor, int offset) {
  return visit_integers(tensor.data, tensor.element,
                        [=](const auto* data) { return std::int64_t{data[offset]}; });
}

/// Wraps, as a cast between integers does.
__device__ inline void store_integer(const Strided& tensor, int offset, std::int64_t value) {
  if (tensor.element == Element::boolean) value = value != 0 ? 1 : 0;
  visit_integers(tensor.data, tensor.element, [=](auto* data) { data[offset] = value; });
}

/// Drops the fraction and saturates. NaN becomes 0.
__device__ inline void store_truncated(const Strided& tensor, int offset, float value) {
  const std::int64_t whole = isnan(value) ? 0 : __float2ll_rz(value);
  visit_integers(tensor.data, tensor.element, [=](auto* data) {
    using Limits = std::numeric_limits<std::remove_reference_t<decltype(*data)>>;
    data[offset] = whole < Limits::min()   ? Limits::min()
                   : whole > Limits::max() ? Limits::max()
                                           : whole;
  });
}

__device__ inline float load_float(const Strided& tensor, int offset) {
  return tensor.element == Element::f32
             ? static_cast<const float*>(tensor.data)[offset]
             : __half2float(static_cast<const __half*>(tensor.data)[offset]);
}

__device__ inline void store_float(const Strided& tensor, int offset, float value) {
  if (tensor.element == Element::f32) {
    static_cast<float*>(tensor.data)[offset] = value;
  } else {
    static_cast<__half*>(tensor.data)[offset] = __float2half(value);
  }
}

// For kernels that are written once for floats and for 64-bit integers.
__device__ inline void load(float& to, const Strided& tensor, int offset) {
  to = load_float(tensor, offset);
}
__device__ inline void load(std::int64_t& to, const Strided& tensor, int offset) {
  to = load_integer(tensor, offset);
}
__device__ inline void store(const Strided& tensor, int offset, float value) {
  store_float(tensor, offset, value);
}
__device__ inline void store(const Strided& tensor, int offset, std::int64_t value) {
  store_integer(tensor, offset, value);
}

__device__ inline void report(const FaultReport& to, Fault fault) {
  *to.word = to.step << 8 | static_cast<int>(fault);
}

}  // namespace tercel::cuda
