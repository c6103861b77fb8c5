#pragma once

#include <cstdint>

namespace tercel {

/// Sizes, strides and positions. Signed, because padding and strides make them negative.
using Index = std::int64_t;

/// For a non-negative `value` and a positive `divisor`.
template <class T, class U>
constexpr T ceil_div(T value, U divisor) {
  return static_cast<T>((value + divisor - 1) / divisor);
}

template <class T, class U>
constexpr T round_up(T value, U multiple) {
  return static_cast<T>(ceil_div(value, multiple) * multiple);
}

}  // namespace tercel
