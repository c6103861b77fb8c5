#pragma once

#include "graph/operator.h"

namespace tercel {

/// NumPy's matrix product, times `scale`. After lowering both inputs have rank 2 or more.
struct MatMul final : Operator {
  float scale = 1;

  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// softmax(scale q k^T) v over the last two axes: q [..., Q, D], k [..., K, D] and v [..., K, E],
/// with equal leading axes, give [..., Q, E]. Input 3, if given, is added to the scaled scores and
/// broadcasts to [..., Q, K].
struct Attention final : Operator {
  float scale = 1;

  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
