#pragma once

// Elementary functions of vectors, good to about a part in a million. All pass NaN on.

#include <initializer_list>

#include "cpu/micro/vector.h"

namespace tercel::cpu::TERCEL_ISA {

inline constexpr std::uint32_t sign_bit = 0x80000000U;

inline Vector abs(Vector x) { return from_bits(bits_of(x) & ~sign_bit); }
inline Vector clip(Vector x, float low, float high) { return min(splat(high), max(splat(low), x)); }
inline Vector leaky_relu(Vector x, Vector slope) { return x < 0 ? x * slope : x; }

inline auto is_nan(Vector x) { return bits_of(abs(x)) > bits_of(splat(infinity)); }

inline Vector sqrt(Vector x) {
  for (int lane = 0; lane < lanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

/// `magnitude`, which is not negative, with the sign of `sign`.
inline Vector with_sign(Vector magnitude, Vector sign) {
  return from_bits(bits_of(magnitude) | (bits_of(sign) & sign_bit));
}

/// To the nearest integer, ties to even. From 2^23 on, floats have no fraction.
inline Vector round(Vector x) {
  return abs(x) < 0x1p23F ? with_sign(abs(x) + 0x1p23F - 0x1p23F, x) : x;
}

inline Vector floor(Vector x) {
  const Vector nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
}

/// Horner's rule, from the constant term up.
template <class... Higher>
Vector polynomial(Vector x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return multiply_add(polynomial(x, higher...), x, splat(constant));
  }
}

/// x / ln 2 = n + fraction, so that exp(x) = 2 half_power 2^fraction. Halving the power lets it
/// reach both ends of the range of floats.
struct Exponent {
  /// Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
  static constexpr float rounder = 0x1.8p23F + 126;

  Vector half_power;
  Vector fraction;

  /// Of `sign` x, where `sign` is 1 or -1.
  explicit Exponent(Vector x, float sign = 1) {
    const float log2_e = sign * 1.44269504F;
    x = sign > 0 ? clip(x, -87.5F, 89.0F) : clip(x, -89.0F, 87.5F);
    const Vector rounded = multiply_add(x, log2_e, rounder);
    half_power = from_bits(bits_of(rounded) << 23);
    fraction = multiply_add(x, log2_e, rounder - rounded);
  }

  /// The same for 2^x, with x from -126 to 128.
  static Exponent of_two(Vector x) {
    const Vector rounded = x + rounder;
    return {from_bits(bits_of(rounded) << 23), x + (rounder - rounded)};
  }

  /// 2 (2^fraction - 1) / fraction: the polynomial with the least relative error, 4e-7.
  Vector slope() const {
    return polynomial(fraction, 1.38629429F, 0.480447027F, 0.111010004F, 0.0193324915F,
                      0.00266670777F);
  }

  Vector mantissa() const { return multiply_add(slope(), fraction, splat(2)); }

 private:
  Exponent(Vector half, Vector rest) : half_power(half), fraction(rest) {}
};

inline Vector exp(Vector x) {
  const Exponent e(x);
  return e.mantissa() * e.half_power;
}

/// exp(x) - 1 without cancellation near zero, for x below 88.
inline Vector expm1(Vector x) {
  const Exponent e(x);
  return multiply_add(e.slope() * e.fraction, e.half_power, multiply_add(e.half_power, 2, -1.0F));
}

/// scale / (1 + exp(-x)).
inline Vector scaled_sigmoid(Vector scale, Vector x) {
  const Exponent e(x, -1);
  return scale / multiply_add(e.mantissa(), e.half_power, splat(1));
}

/// log(1 + f), for 1 + f between the square roots of 1/2 and 2, as 2 atanh(f / (2 + f)).
inline Vector log_near_one(Vector f) {
  const Vector s = f / (2 + f);
  return s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
}

inline constexpr float ln_2 = 0.693147181F;

inline Vector log(Vector x) {
  constexpr std::uint32_t root_of_half = 0x3f3504f3;
  const auto is_denormal = x < 0x1p-126F;
  const Bits bits = bits_of(is_denormal ? x * 0x1p24F : x) - root_of_half;
  const Vector mantissa = from_bits((bits & 0x7fffffU) + root_of_half);
  const Vector exponent = __builtin_convertvector(__builtin_bit_cast(Integers, bits) >> 23, Vector);
  const Vector y =
      multiply_add(is_denormal ? exponent - 24 : exponent, ln_2, log_near_one(mantissa - 1));
  const Vector at_ends = x == 0 ? splat(-infinity) : x < 0 ? splat(__builtin_nanf("")) : x;
  return ((x > 0) & (x < infinity)) ? y : at_ends;
}

/// log(1 + x), for x that is not negative.
inline Vector log1p(Vector x) { return x > 0.41421356F ? log(1 + x) : log_near_one(x); }

inline Vector softplus(Vector x) {
  const Vector e = exp(-abs(x));
  const auto is_large = e > 0.41421356F;
  const Vector rest = log_near_one(is_large ? (e - 1) * 0.5F : e);
  return max(splat(0), x) + (is_large ? rest + ln_2 : rest);
}

/// Up to here, multiples of the first parts of pi / 2 below are exact.
inline constexpr float largest_angle = 6000;

/// sin(x + quarters pi / 2), by Taylor's series around the nearest multiple of pi / 2.
inline Vector sine(Vector x, std::uint32_t quarters) {
  constexpr float rounder = 0x1.8p23F;
  const Vector rounded = multiply_add(x, 0.636619772F, rounder);
  const Vector turns = rounded - rounder;
  for (const float part : {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F})
    x = multiply_add(turns, -part, x);
  const Vector odd =
      x * polynomial(x * x, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
  const Vector even = polynomial(x * x, 1.0F, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320);
  const Bits quadrant = bits_of(rounded) + quarters;
  return from_bits(bits_of((quadrant & 1) != 0 ? even : odd) ^ (quadrant & 2) << 30);
}

/// Taylor's series around the nearest of 0, pi / 4 and pi / 2.
inline Vector atan(Vector x) {
  const Vector size = abs(x);
  const auto is_large = size > 2.41421356F;
  const auto is_small = size < 0.41421356F;
  const Vector t = (is_small   ? size
                    : is_large ? splat(-1)
                               : size - 1) /
                   (is_small   ? splat(1)
                    : is_large ? size
                               : size + 1);
  const Vector start = is_small ? splat(0) : is_large ? splat(1.57079633F) : splat(0.785398163F);
  const Vector series = polynomial(t * t, 1.0F, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9,
                                   -1.0F / 11, 1.0F / 13, -1.0F / 15);
  return with_sign(multiply_add(t, series, start), x);
}

inline Vector tanh(Vector x) {
  const Vector e = expm1(abs(x) * -2);
  return with_sign(abs(e / (e + 2)), x);
}

/// 1 - erf(x) for x >= 0, to within 1.5e-7 (Abramowitz and Stegun, formula 7.1.26).
inline Vector erfc(Vector x) {
  const Vector t = 1 / multiply_add(x, 0.3275911F, 1.0F);
  return t * exp(-x * x) *
         polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
}

inline Vector erf(Vector x) {
  // Near zero that error would be large beside the result, and Taylor's series takes over.
  const Vector series =
      x * 1.12837917F * polynomial(x * x, 1.0F, -1.0F / 3, 0.1F, -1.0F / 42, 1.0F / 216);
  return abs(x) < 0.35F ? series : with_sign(1 - erfc(abs(x)), x);
}

/// The logarithm to base 2 of the normal distribution's tail beyond |x|, which is then good to
/// 1.5e-8. From 10 on, nothing is left of it.
inline Vector log_of_tail(Vector x) {
  const Vector size = min(splat(10), abs(x));
  const Vector square = size * size;
  const Vector even =
      polynomial(square, -1.0F, -0.459198236F, 0.00712706801F, -0.000161211748F, -2.33320839e-06F);
  const Vector odd =
      polynomial(square, -1.151106F, -0.0525337309F, -0.00019188087F, 3.37187521e-05F);
  return multiply_add(odd, size, even);
}

inline Vector gelu(Vector x, Vector log_tail) {
  const Exponent e = Exponent::of_two(log_tail);
  return multiply_add(-min(splat(10), abs(x)) * e.half_power, e.mantissa(), max(splat(0), x));
}

inline Vector gelu_tanh(Vector x) {
  // (1 + tanh(u)) / 2 is the sigmoid of 2u.
  constexpr float factor = 2 * 0.79788456F;
  return scaled_sigmoid(x, x * multiply_add(x * x, factor * 0.044715F, factor));
}

inline Vector mish(Vector x) {
  // tanh(log(1 + e)) = n / (n + 2) with n = e (e + 2), which has rounded to 1 long before x is 20.
  const Vector e = exp(min(splat(20), x));
  const Vector n = e * (e + 2);
  return x * (n / (n + 2));
}

}  // namespace tercel::cpu::TERCEL_ISA
