#include "ops/exact.h"

#include <limits>

#include "ops/integer_functions.h"
#include "ops/pointwise.h"
#include "ops/reference.h"

namespace tercel {
namespace {

/// `a` and `b` hold the bits of values of `dtype`.
Index apply_to_bits(BinaryKind function, DType dtype, Index a, Index b) {
  if (divides(function) && b == 0) fail("an integer is divided by zero");
  if (dtype != DType::u64) return apply_to_integers(function, a, b);
  return static_cast<Index>(apply_to_integers<std::uint64_t>(function, a, b));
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

std::string IntegerArithmetic::describe() const { return "Integer " + to_string(function); }

std::optional<TensorTypes> IntegerArithmetic::infer(const Operands& inputs) const {
  return TensorTypes{{compares(function) ? DType::boolean : inputs.dtype(0),
                      broadcast_shapes(inputs.shape(0), inputs.shape(1))}};
}

void IntegerArithmetic::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  std::vector<Index> a = integers(broadcast(inputs.value(0), outputs[0].shape()));
  const std::vector<Index> b = integers(broadcast(inputs.value(1), outputs[0].shape()));
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i] = apply_to_bits(function, inputs.dtype(0), a[i], b[i]);
  }
  store(a, outputs[0]);
}

std::string Accumulate::describe() const {
  return text("{} {} along {}", running ? "Scan" : "Fold", to_string(function), axis);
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
  const auto on_bits = [&](Index a, Index b) { return apply_to_bits(function, x.dtype(), a, b); };
  outputs[0] = is_float(x.dtype()) ? accumulate<double>(*this, x, outputs[0].shape(), on_reals)
                                   : accumulate<Index>(*this, x, outputs[0].shape(), on_bits);
}

Tensor range_of(DType dtype) {
  // Casts to integers saturate.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return Tensor::from<double>({2}, {dtype == DType::boolean ? 0 : -infinity, infinity}).cast(dtype);
}

}  // namespace tercel
