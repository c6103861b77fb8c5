#pragma once

#include <vector>

#include "graph/operator.h"
#include "ops/functions.h"

namespace tercel {

/// The reference for each function.
double apply(const Unary& function, double x);
double apply(BinaryKind function, double a, double b);

/// A chain of element-wise steps over inputs that broadcast together. The running value starts as
/// input 0. Floating-point arithmetic, activations and casts are all lowered to this; with no steps
/// it is a copy, which is how layouts and stored types change.
struct Pointwise final : Operator {
  /// Fusion stops at these, so that kernels can take a chain as a fixed-size argument.
  static constexpr std::size_t max_inputs = 4;
  static constexpr std::size_t max_steps = 8;

  std::vector<PointwiseStep> steps;
  DType result = DType::f32;  ///< For u8, values are rounded to the nearest, and saturate.

  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
