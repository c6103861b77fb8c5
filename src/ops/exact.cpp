#include "ops/exact.h"

#include <limits>

#include "ops/pointwise.h"
#include "ops/reference.h"

namespace tercel {
namespace {

/// Unsigned, so that overflow wraps.
using Bits = std::uint64_t;

Bits power(Bits base, Bits exponent) {
  Bits result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

Bits apply_to_bits(BinaryKind function, bool is_signed, Bits a, Bits b) {
  const auto less = [&](Bits left, Bits right) {
    return is_signed ? static_cast<Index>(left) < static_cast<Index>(right) : left < right;
  };
  const auto magnitude = [&](Bits x) { return less(x, 0) ? -x : x; };
  switch (function) {
    case BinaryKind::add: break;
    case BinaryKind::subtract: return a - b;
    case BinaryKind::multiply: return a * b;
    case BinaryKind::divide: {
      if (b == 0) fail("an integer is divided by zero");
      const Bits quotient = magnitude(a) / magnitude(b);
      return less(a, 0) == less(b, 0) ? quotient : -quotient;
    }
    case BinaryKind::min: return less(b, a) ? b : a;
    case BinaryKind::max: return less(a, b) ? b : a;
    case BinaryKind::pow: return less(b, 0) && magnitude(a) != 1 ? 0 : power(a, magnitude(b));
    case BinaryKind::prelu: return less(a, 0) ? a * b : a;
  }
  return a + b;
}

template <class T, class Combine>
Tensor accumulate(const Accumulate& op, const Tensor& input, const Shape& shape, Combine combine) {
  T start = op.function == BinaryKind::multiply ? 1 : 0;
  if (op.function == BinaryKind::max) start = range_of(input.dtype()).to_vector<T>().front();
  if (op.function == BinaryKind::min) start = range_of(input.dtype()).to_vector<T>().back();
  const Lines lines(input.shape(), op.axis);
  std::vector<T> values = input.to_vector<T>();
  std::vector<T> totals(lines.count(), start);
  for (Index line = 0; line < lines.count(); ++line) {
    for (Index i = 0; i < lines.length; ++i) {
      T& value = values[lines.at(line, i)];
      value = totals[line] = combine(totals[line], value);
    }
  }
  return Tensor::from(shape, op.running ? values : totals).cast(input.dtype());
}

}  // namespace

std::optional<TensorTypes> Convert::infer(const Operands& inputs) const {
  return TensorTypes{{target, inputs.shape(0)}};
}

void Convert::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  outputs[0] = inputs.value(0).cast(target);
}

std::optional<TensorTypes> IntegerArithmetic::infer(const Operands& inputs) const {
  return TensorTypes{{inputs.dtype(0), broadcast_shapes(inputs.shape(0), inputs.shape(1))}};
}

void IntegerArithmetic::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  std::vector<Index> a = integers(broadcast(inputs.value(0), outputs[0].shape()));
  const std::vector<Index> b = integers(broadcast(inputs.value(1), outputs[0].shape()));
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i] = static_cast<Index>(apply_to_bits(function, inputs.dtype(0) != DType::u64, a[i], b[i]));
  }
  store(a, outputs[0]);
}

std::optional<TensorTypes> Accumulate::infer(const Operands& inputs) const {
  TensorType type = inputs.type(0);
  Index& length = type.shape[normalize_axis(axis, type.rank())];
  if (!running) length = 1;
  return TensorTypes{type};
}

void Accumulate::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Tensor& x = inputs.value(0);
  const auto on_reals = [&](double a, double b) { return apply(function, a, b); };
  const auto on_bits = [&](Bits a, Bits b) {
    return apply_to_bits(function, x.dtype() != DType::u64, a, b);
  };
  outputs[0] = is_float(x.dtype()) ? accumulate<double>(*this, x, outputs[0].shape(), on_reals)
                                   : accumulate<Bits>(*this, x, outputs[0].shape(), on_bits);
}

Tensor range_of(DType dtype) {
  // Casts to integers saturate.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return Tensor::from<double>({2}, {dtype == DType::boolean ? 0 : -infinity, infinity}).cast(dtype);
}

}  // namespace tercel
