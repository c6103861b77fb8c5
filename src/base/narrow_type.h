#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/tensor.h"

namespace tercel {

/// One of ONNX's floats of up to 8 bits, or integers of under 8. No kernel knows them: their values
/// are held exactly in a wider type, and a constant remembers that it was narrow.
struct NarrowType {
  /// What its codes hold besides finite numbers.
  enum class Kind : std::uint8_t {
    signed_integer,
    unsigned_integer,
    finite,       ///< Nothing.
    nan_at_top,   ///< NaN has the largest code of either sign.
    nan_at_zero,  ///< NaN takes the place of minus zero.
    ieee,         ///< Infinities and NaNs.
    power,        ///< It is all exponent, with NaN at the top.
  };

  Index number;  ///< ONNX's.
  int bits;
  Kind kind;
  float lowest;
  float highest;
  int fraction_bits = 0;
  int bias = 0;

  /// Null if the number is of no such type.
  static const NarrowType* numbered(Index number);

  bool is_integer() const { return kind <= Kind::unsigned_integer; }

  /// The type that holds its values.
  DType wide() const {
    return !is_integer() ? DType::f32 : kind == Kind::signed_integer ? DType::i8 : DType::u8;
  }

  /// Of a float: the least value that has all its precision, as a power of two.
  int least_exponent() const { return 1 - bias; }

  /// Of a float: what becomes of a positive value that is too large, where it is not to saturate.
  float overflow() const;

  /// Of a float: the nearest of its values, with ties to even.
  float nearest(float value, bool saturates) const;

  float value_of(unsigned code) const;

  Index packed_bytes(Index elements) const { return ceil_div(elements, 8 / bits); }

  /// From and to bytes that hold their first element in their lowest bits.
  Tensor unpack(const Shape& shape, std::span<const std::byte> bytes) const;
  Tensor pack(const Tensor& values) const;
};

}  // namespace tercel
