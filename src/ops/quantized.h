#pragma once

// The primitives of 8-bit models.

#include <array>

#include "ops/conv.h"
#include "ops/exact.h"
#include "ops/grid.h"
#include "ops/pointwise.h"

namespace tercel {

/// The byte whose value is nearest to x, ties to an even number of steps.
std::uint8_t nearest_byte(const Grid& grid, float x);

/// f32 -> u8. Fusion makes this and Dequantize part of a layer, or else Pointwise steps.
struct Quantize final : Elementwise<Quantize> {
  Grid grid;

  explicit Quantize(Grid to) : grid(to) {}
  std::string describe() const override {
    return text("Quantize, scale {}, zero {}", grid.scale, grid.zero);
  }
  bool has_kernels_for(const Node& /*node*/) const override { return true; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;

  /// The same in steps. Unless the scale is 1, that is their second input.
  Pointwise spelled_out() const;

  /// Whether `node` is those steps.
  bool is_spelled_by(const Node& node) const;
};

/// u8 -> f32.
struct Dequantize final : Elementwise<Dequantize> {
  Grid grid;

  explicit Dequantize(Grid from) : grid(from) {}
  std::string describe() const override {
    return text("Dequantize, scale {}, zero {}", grid.scale, grid.zero);
  }
  bool has_kernels_for(const Node& /*node*/) const override { return true; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// [N, ...] -> [N, 2] in f32: the scale and the zero point with which 256 bytes span the values of
/// each row, and zero. Dynamically quantised models find one ahead of every layer.
struct FitGrid final : Primitive {
  std::string describe() const override { return "FitGrid"; }
  Need output_need(const Node& /*node*/) const override { return {.floats = Floats::f32}; }
  BatchRule batch_rule(const Node& /*node*/) const override { return {}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// What FitGrid gives for values from `low` to `high`, which have zero between them.
std::array<float, 2> grid_spanning(float low, float high);

/// (x, scale, zero) -> what the nearest byte to x stands for, on a grid that is known only while
/// running. Fusion makes it part of a layer, or else Pointwise steps.
struct RoundToGrid final : Elementwise<RoundToGrid> {
  RoundToGrid() = default;
  std::string describe() const override { return "RoundToGrid"; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// A two-dimensional Conv whose input and residual are bytes, and whose output is bytes or f32.
/// Weights and bias are constants. The weights are i8, and each group has an even number of inputs
/// if there are several. A depthwise layer, which gains only from the traffic that bytes save, has
/// f32 weights instead, and always gives bytes.
///
/// The CPU alone takes two more forms of the other layers. Weights may be i16, within +-255, at
/// half the depth. And two lists of f32 may take the place of the input's grid, with a scale and a
/// zero for each of as many equal parts of the batch.
struct QuantizedConv final : Primitive {
  static constexpr std::size_t scales_input = residual_input + 1;
  static constexpr std::size_t zeros_input = residual_input + 2;

  /// Deeper sums of products could overflow 32 bits.
  static constexpr Index max_depth = 1 << 16;

  Conv conv;
  Grids grids;
  std::vector<float>
      filter_scales;  ///< What one unit of each filter's weights stands for. Positive.

  /// Sums of integers can be too large or too fine for a narrow float. Unless they are known to
  /// suit one, their readers decide.
  Floats stored_as = Floats::any;

  std::string describe() const override { return "Quantized" + conv.describe(); }
  bool has_kernels_for(const Node& /*node*/) const override { return true; }
  Need input_need(const Node& node, std::size_t index) const override {
    return index >= scales_input ? Need{.floats = Floats::f32}
                                 : layer_need(index, output_need(node));
  }
  Need output_need(const Node& /*node*/) const override { return {Form::pixels, stored_as, 1}; }
  BatchRule batch_rule(const Node& /*node*/) const override { return {}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Whether each element of the node's output is one of its inputs' elements, chosen by place or by
/// order. It then gives the same result on bytes as on the values that they stand for.
bool only_selects(const Operator& op);

}  // namespace tercel
