#pragma once

#include "graph/operator.h"
#include "ops/functions.h"
#include "ops/window.h"

namespace tercel {

/// Positions of the inputs of Conv and Linear. The last two are optional; the residual has the
/// output's shape.
enum LayerInput : std::uint8_t { data_input, weights_input, bias_input, residual_input };

/// [N, C, spatial...] with weights [K, C / groups, kernel...] and a bias [K] -> [N, K, spatial...].
struct Conv final : Operator {
  Window window;
  Index groups = 1;
  Epilogue epilogue;

  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// [..., C] with weights [K, C] and a bias [K] -> [..., K]. Gemm and MatMul with constant weights
/// are lowered to this, and back ends run it as a 1x1 convolution.
struct Linear final : Operator {
  Epilogue epilogue;

  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
