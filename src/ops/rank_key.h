#pragma once

// How kernels order elements for Rank. CUDA files include this, so it stays within C++17.

#include <cstdint>

namespace tercel {

/// Unsigned words in the order of the floats that have these bits, with both zeros equal and NaN
/// the greatest.
constexpr std::uint32_t order_of_float(std::uint32_t bits) {
  constexpr std::uint32_t sign = 0x80000000U;
  constexpr std::uint32_t infinity = 0x7f800000U;
  const std::uint32_t magnitude = bits & ~sign;
  if (magnitude > infinity) return ~0U;
  return bits == magnitude ? sign + magnitude : sign - magnitude;
}

constexpr std::uint32_t order_of_integer(std::int64_t value) {
  return static_cast<std::uint32_t>(value) ^ 0x80000000U;
}

/// The best element has the least key. Its position fills the last `position_bits`, and so breaks
/// ties.
constexpr std::uint64_t rank_key(std::uint32_t order, bool largest, int position,
                                 int position_bits) {
  return std::uint64_t{largest ? ~order : order} << position_bits |
         static_cast<std::uint32_t>(position);
}

}  // namespace tercel
