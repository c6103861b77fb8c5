#pragma once

// Primitives that no back end has kernels for. They do what floating-point kernels cannot do
// exactly, and always run on the host.

#include <memory>

#include "graph/operator.h"
#include "ops/functions.h"

namespace tercel {

/// An operator whose inputs broadcast together, and each of whose results depends only on the
/// elements at its own position.
struct Elementwise : Operator {};

/// ONNX's Cast between any two types.
struct Convert final : Elementwise {
  DType target;

  /// Whether the input is known to hold only values of `target`. A cast back then needs neither.
  bool is_lossless;

  Convert(DType to, bool lossless) : target(to), is_lossless(lossless) {}
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// A function of two integer tensors that broadcast together. Results wrap, division rounds
/// towards zero, and division by zero is an error.
struct IntegerArithmetic final : Elementwise {
  BinaryKind function;

  explicit IntegerArithmetic(BinaryKind kind) : function(kind) {}
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Folds `function` (add, multiply, min or max) along one axis of a tensor of any type.
struct Accumulate final : Operator {
  BinaryKind function;
  Index axis;
  bool running;  ///< Keep every partial result, as CumSum does, instead of only the last.

  Accumulate(BinaryKind kind, Index along, bool keep_partial = false)
      : function(kind), axis(along), running(keep_partial) {}
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Hides a lowered operator from the back ends, because its types are not theirs.
struct OnHost final : Operator {
  std::shared_ptr<const Operator> op;

  explicit OnHost(std::shared_ptr<const Operator> hidden) : op(std::move(hidden)) {}
  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    return op->infer(inputs);
  }
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    op->evaluate(inputs, outputs);
  }
};

/// The least and the greatest value of a type, as a tensor of two. For floats, the infinities.
Tensor range_of(DType dtype);

}  // namespace tercel
