#pragma once

// The binary functions on integers, for the reference and every kernel. CUDA files include this, so
// it stays within C++17.

#include <cstdint>

#include "ops/functions.h"

namespace tercel {

/// Whether its second argument must not be zero. It gives 0 if that is, and the caller reports it.
constexpr bool divides(BinaryKind function) {
  return function == BinaryKind::divide || function == BinaryKind::remainder ||
         function == BinaryKind::modulo;
}

/// T is int64_t or uint64_t. Results wrap, as they then do in any narrower type.
template <class T>
constexpr T apply_to_integers(BinaryKind function, T a, T b) {
  using Bits = std::uint64_t;
  const auto is_negative = [](T x) { return x < T{1} && x != 0; };
  const auto magnitude = [=](T x) {
    return is_negative(x) ? -static_cast<Bits>(x) : static_cast<Bits>(x);
  };
  const auto with_sign = [](Bits size, bool minus) { return static_cast<T>(minus ? -size : size); };
  const auto rest = [=] { return with_sign(magnitude(a) % magnitude(b), is_negative(a)); };
  const bool signs_differ = is_negative(a) != is_negative(b);
  const auto product = static_cast<T>(static_cast<Bits>(a) * static_cast<Bits>(b));
  if (divides(function) && b == 0) return 0;
  switch (function) {
    case BinaryKind::add: return static_cast<T>(static_cast<Bits>(a) + static_cast<Bits>(b));
    case BinaryKind::subtract: return static_cast<T>(static_cast<Bits>(a) - static_cast<Bits>(b));
    case BinaryKind::multiply: return product;
    case BinaryKind::divide: return with_sign(magnitude(a) / magnitude(b), signs_differ);
    case BinaryKind::remainder: return rest();
    case BinaryKind::modulo: return rest() != 0 && signs_differ ? rest() + b : rest();
    case BinaryKind::min: return b < a ? b : a;
    case BinaryKind::max: return a < b ? b : a;
    case BinaryKind::prelu: return is_negative(a) ? product : a;
    case BinaryKind::keep_if: return b != 0 ? a : 0;
    case BinaryKind::keep_unless: return b == 0 ? a : 0;
    case BinaryKind::less: return a < b;
    case BinaryKind::less_or_equal: return a <= b;
    case BinaryKind::equal: return a == b;
    case BinaryKind::not_equal: return a != b;
    case BinaryKind::pow: break;
  }
  if (is_negative(b) && magnitude(a) != 1) return 0;
  Bits power = 1;
  auto base = static_cast<Bits>(a);
  for (Bits exponent = magnitude(b); exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) power *= base;
  }
  return static_cast<T>(power);
}

}  // namespace tercel
