#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace tercel {

/// IEEE binary16, as storage only. Conversion rounds to nearest, ties to even.
struct Half {
  std::uint16_t bits = 0;

  Half() = default;

  explicit Half(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7fffffffU;
    std::uint32_t result = 0;
    if (magnitude >= 0x47800000U) {  // 65536 and up, infinity, NaN
      result = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    } else if (magnitude < 0x38800000U) {
      // Subnormal. Floats near 0.5 are 2^-24 apart, as these are, so the addition rounds for us.
      result = std::bit_cast<std::uint32_t>(std::fabs(value) + 0.5F) - 0x3f000000U;
    } else {
      const std::uint32_t odd = (magnitude >> 13) & 1U;
      result = (magnitude - ((127U - 15U) << 23) + 0xfffU + odd) >> 13;
    }
    bits = static_cast<std::uint16_t>(result | ((word >> 16) & 0x8000U));
  }

  explicit operator float() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    float result = 0;
    if (magnitude >= 0x7c00U) {
      result = std::bit_cast<float>((magnitude << 13) | 0x7f800000U);
    } else if (magnitude < 0x400U) {
      result = static_cast<float>(magnitude) * 0x1p-24F;
    } else {
      result = std::bit_cast<float>((magnitude << 13) + ((127U - 15U) << 23));
    }
    return (bits & 0x8000U) != 0 ? -result : result;
  }
};

/// The upper half of a float, as storage only. Conversion rounds to nearest, ties to even.
struct BFloat16 {
  std::uint16_t bits = 0;

  BFloat16() = default;

  explicit BFloat16(float value) {
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = word + 0x7fffU + ((word >> 16) & 1U);
    bits = static_cast<std::uint16_t>(std::isnan(value) ? 0x7fc0U : rounded >> 16);
  }

  explicit operator float() const {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
  }
};

}  // namespace tercel
