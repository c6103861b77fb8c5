#include "ops/onnx/narrowing.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "ops/onnx/table.h"

namespace tercel::onnx {
namespace {

/// Two to the power of small whole numbers, exactly, whatever the last bits of a kernel's exp.
Value* exact_power_of_two(Builder& b, Value* exponent) {
  Value* half = b.unary(b.affine(exponent, 0.5F), {UnaryKind::floor});
  Value* root = b.unary(b.affine(half, std::numbers::ln2_v<float>), {UnaryKind::exp});
  Value* odd_factor = b.minus(b.affine(exponent, 1, 1), b.affine(half, 2));
  return b.times(b.unary(b.unary(root, {UnaryKind::round}), {UnaryKind::square}), odd_factor);
}

/// NarrowType::nearest, without its care for overflow, from steps that have kernels. Just around a
/// power of two the logarithm may give either exponent, and both then round to that power.
Value* round_to_precision(Builder& b, Value* x, const NarrowType& type) {
  const float least = std::ldexp(1.0F, type.least_exponent());
  Value* size =
      b.unary(b.affine(b.unary(x, {UnaryKind::abs}), 1 / least), {UnaryKind::clip, 1, HUGE_VALF});
  Value* exponent = b.affine(b.unary(size, {UnaryKind::log}), std::numbers::log2e_v<float>);
  Value* step = b.affine(exact_power_of_two(b, b.unary(exponent, {UnaryKind::floor})),
                         std::ldexp(least, -type.fraction_bits));
  return b.times(b.unary(b.over(x, step), {UnaryKind::round}), step);
}

Value* nearest_floats(Builder& b, Value* x, const NarrowType& type, bool saturates) {
  if (x->constant) {
    std::vector<float> values = x->constant.to_vector<float>();
    for (float& value : values) value = type.nearest(value, saturates);
    return b.constant(Tensor::from(x->shape(), values));
  }
  const bool may_overflow = !saturates && type.kind != NarrowType::Kind::finite;
  const float bound = may_overflow ? 2 * type.highest : type.highest;
  Value* y = round_to_precision(b, b.unary(x, {UnaryKind::clip, -bound, bound}), type);
  if (!may_overflow) return y;
  Value* is_past =
      call(b, "Greater", {b.unary(y, {UnaryKind::abs}), b.filled(type.highest, DType::f32)});
  return call(b, "Where", {is_past, b.affine(y, type.overflow()), y});
}

}  // namespace

const NarrowType* narrow_type_of(const Value* value) {
  return value != nullptr ? value->constant.narrow_type() : nullptr;
}

Value* forget_narrowness(Builder& b, Value* value) {
  return narrow_type_of(value) != nullptr ? b.constant(value->constant.held_for(nullptr)) : value;
}

Value* held_for(Builder& b, Value* value, const NarrowType& type) {
  return value->constant ? b.constant(value->constant.held_for(&type)) : value;
}

Value* cast_to_narrow(Builder& b, Value* x, const NarrowType& type, bool saturates) {
  if (type.kind == NarrowType::Kind::power) {
    fail(ErrorKind::unsupported, "rounding to FLOAT8E8M0 is not supported; store such scales");
  }
  if (!type.is_integer()) {
    return held_for(b, nearest_floats(b, b.cast(x, DType::f32), type, saturates), type);
  }
  const auto number = [&](float value) { return b.filled(value, DType::i64); };
  Value* above_lowest = b.minus(b.cast(x, DType::i64), number(type.lowest));
  Value* wrapped = call(b, "Mod", {above_lowest, number(type.highest - type.lowest + 1)});
  return held_for(b, b.cast(b.plus(wrapped, number(type.lowest)), type.wide()), type);
}

}  // namespace tercel::onnx
