#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "base/half.h"
#include "base/index.h"
#include "tercel/tensor.h"

namespace tercel {

/// Bytes in one element.
Index size_of(DType dtype);

/// NumPy's name for the type: "float32", "uint8", "bool".
std::string_view to_string(DType dtype);

/// The type that ONNX numbers so. Fails, naming it, if tercel has no such type.
DType dtype_numbered(Index number);

constexpr bool is_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f64;
}

/// Calls `visitor` with a zero of the C++ type that stores `dtype`.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::u8: return visitor(std::uint8_t{});
    case DType::i8: return visitor(std::int8_t{});
    case DType::u16: return visitor(std::uint16_t{});
    case DType::i16: return visitor(std::int16_t{});
    case DType::u32: return visitor(std::uint32_t{});
    case DType::i32: return visitor(std::int32_t{});
    case DType::u64: return visitor(std::uint64_t{});
    case DType::i64: return visitor(std::int64_t{});
    case DType::boolean: return visitor(bool{});
    case DType::f16: return visitor(Half{});
    case DType::bf16: return visitor(BFloat16{});
    case DType::f64: return visitor(double{});
    case DType::f32: break;
  }
  return visitor(float{});
}

/// The DType that the C++ type T stores.
template <class T>
constexpr DType dtype_of() {
  for (const DType dtype :
       {DType::f32, DType::u8, DType::i8, DType::u16, DType::i16, DType::i32, DType::i64,
        DType::boolean, DType::f16, DType::f64, DType::u32, DType::u64}) {
    if (visit_dtype(dtype, [](auto zero) { return std::is_same_v<decltype(zero), T>; })) {
      return dtype;
    }
  }
  return DType::bf16;
}

/// Converts one element as ONNX's Cast does. Floats outside an integer's range saturate, and NaN
/// becomes zero, where C++ would leave the result undefined.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? To{} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tercel
