#pragma once

#include "base/text.h"
#include "ops/primitive.h"

namespace tercel {

enum class AxisFunction : std::uint8_t {
  softmax,
  layer_norm,  ///< (x - mean) / sqrt(variance + epsilon), then times input 1, plus input 2
  sum,
  mean,
  max,
  min,
};

/// A function of each line of elements along one axis. Softmax and layer norm keep the shape, and
/// the reductions leave that axis at size 1. ONNX's softmax, norms, reductions and global pools
/// are lowered to this, with a Reshape where they span several axes.
struct AlongAxis final : OnAxis<AlongAxis> {
  AxisFunction function = AxisFunction::softmax;
  float epsilon = 0;  ///< For layer norm, whose optional scale and bias have shape [line length].

  bool reduces() const { return function >= AxisFunction::sum; }

  std::string describe() const override;
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// x less the logarithm of its line's sum of exponentials. Over the largest of those, the sum is
/// 1 + rest. A tiny rest must not be lost: it is all of the result for a nearly certain class.
struct LogSoftmax final : OnAxis<LogSoftmax> {
  explicit LogSoftmax(Index along) : OnAxis(along) {}

  std::string describe() const override { return text("LogSoftmax along {}", axis); }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
