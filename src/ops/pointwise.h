#pragma once

#include <vector>

#include "ops/functions.h"
#include "ops/primitive.h"

namespace tercel {

/// The reference for each function.
double apply(const Unary& function, double x);
double apply(BinaryKind function, double a, double b);

std::string to_string(const Unary& function);
std::string to_string(BinaryKind function);
std::string to_string(const Epilogue& epilogue);  ///< Each of its parts after a comma.

/// A chain of element-wise steps over inputs that broadcast together. The running value starts as
/// input 0. Floating-point arithmetic, activations and casts are all lowered to this; with no steps
/// it is a copy, which is how layouts and stored types change.
struct Pointwise final : Elementwise<Pointwise> {
  /// Fusion stops at these, so that kernels can take a chain as a fixed-size argument.
  static constexpr std::size_t max_inputs = 6;
  static constexpr std::size_t max_steps = 8;

  std::vector<PointwiseStep> steps;

  /// For u8, values are rounded to the nearest, and for other integers towards zero; both saturate.
  /// For bool they must be 0 or 1. Inputs of any type are read as floats.
  DType result = DType::f32;

  std::string describe() const override;
  bool has_kernels_for(const Node& node) const override;
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
