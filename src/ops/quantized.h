#pragma once

// The primitives of 8-bit models.

#include "ops/conv.h"
#include "ops/exact.h"
#include "ops/grid.h"

namespace tercel {

/// The byte whose value is nearest to x, ties to an even number of steps.
std::uint8_t nearest_byte(const Grid& grid, float x);

/// f32 -> u8. Fusion makes this and Dequantize part of a layer, or else Pointwise steps.
struct Quantize final : Elementwise {
  Grid grid;

  explicit Quantize(Grid to) : grid(to) {}
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// u8 -> f32.
struct Dequantize final : Elementwise {
  Grid grid;

  explicit Dequantize(Grid from) : grid(from) {}
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// A two-dimensional Conv whose input and residual are bytes, and whose output is bytes or f32.
/// Weights and bias are constants. The weights are i8, and each group has an even number of inputs
/// if there are several. A depthwise layer, which gains only from the traffic that bytes save, has
/// f32 weights instead, and always gives bytes.
struct QuantizedConv final : Operator {
  /// Deeper sums of products could overflow 32 bits.
  static constexpr Index max_depth = 1 << 16;

  Conv conv;
  Grids grids;
  std::vector<float>
      filter_scales;  ///< What one unit of each filter's weights stands for. Positive.

  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Whether each element of the node's output is one of its inputs' elements, chosen by place or by
/// order. It then gives the same result on bytes as on the values that they stand for.
bool only_selects(const Operator& op);

}  // namespace tercel
