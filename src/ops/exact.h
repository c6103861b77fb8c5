#pragma once

// Primitives that do what chains of floats cannot do exactly.

#include <memory>

#include "base/text.h"
#include "ops/functions.h"
#include "ops/primitive.h"

namespace tercel {

/// ONNX's Cast between any two types. Those to or from floats end as Pointwise steps.
struct Convert final : Elementwise<Convert> {
  DType target;

  /// Whether the input is known to hold only values of `target`. A cast back then needs neither.
  bool is_lossless;

  Convert(DType to, bool lossless) : target(to), is_lossless(lossless) {}
  std::string describe() const override { return text("Convert to {}", to_string(target)); }
  bool has_kernels_for(const Node& node) const override {
    return all_types_are(node, is_kernel_type);
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// A function of two integer tensors that broadcast together. Results wrap, division rounds
/// towards zero, division by zero is an error, and comparisons give bools.
struct IntegerArithmetic final : Elementwise<IntegerArithmetic> {
  BinaryKind function;

  explicit IntegerArithmetic(BinaryKind kind) : function(kind) {}
  std::string describe() const override;
  bool has_kernels_for(const Node& node) const override {
    return all_types_are(node, is_kernel_integer);
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Whether the node is an IntegerArithmetic, or a Convert that no float takes part in.
inline bool is_on_integers(const Node& node) {
  return (node.as<IntegerArithmetic>() || node.as<Convert>()) &&
         all_types_are(node, is_kernel_integer);
}

/// Folds `function` (add, multiply, min or max) along one axis of a tensor of any type.
struct Accumulate final : OnAxis<Accumulate> {
  BinaryKind function;
  bool running;  ///< Keep every partial result, as CumSum does, instead of only the last.

  Accumulate(BinaryKind kind, Index along, bool keep_partial = false)
      : OnAxis(along), function(kind), running(keep_partial) {}
  std::string describe() const override;
  bool has_kernels_for(const Node& node) const override {
    return all_types_are(node, is_kernel_type);
  }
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
