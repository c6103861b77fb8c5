#pragma once

// Primitives that read or write at positions which a tensor gives, or that find such positions.
// Indices are i32 or i64. A negative one counts from the end, and one outside its axis is an error.

#include <optional>

#include "base/text.h"
#include "ops/functions.h"
#include "ops/primitive.h"

namespace tercel {

/// output[..., i, ...] = data[..., indices[..., i, ...], ...]. On the other axes the two inputs
/// broadcast together, so this is ONNX's GatherElements and its Gather at once. `axis` is one of
/// the output's, and both inputs have it.
struct Gather final : OnAxis<Gather, BatchRule::Source::broadcast_inputs> {
  explicit Gather(Index along) : OnAxis(along) {}

  /// `data` over the output's shape, at index 0 along the axis, and the axis's own size and stride.
  struct Source {
    Layout starts;
    Index length;
    Index stride;
  };
  Source source(const Layout& data, const Shape& output) const;

  std::string describe() const override { return text("Gather along {}", axis); }
  bool has_kernels_for(const Node& node) const override {
    return all_types_are(node, is_kernel_type);
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// A copy of input 0 in which, for each i in turn, updates[..., i, ...] is written to
/// [..., indices[..., i, ...], ...]. Inputs 1 and 2 are the indices and the updates. They have one
/// shape, which differs from the data's only along the axis.
struct Scatter final : OnAxis<Scatter, BatchRule::Source::every_input> {
  std::optional<BinaryKind> reduction;  ///< Combines an update with what is there.

  Scatter(Index along, std::optional<BinaryKind> combine) : OnAxis(along), reduction(combine) {}

  std::string describe() const override { return text("Scatter along {}", axis); }
  bool has_kernels_for(const Node& node) const override;
  Need output_need(const Node& /*node*/) const override { return {.floats = Floats::f32}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// The positions, as i64, of the `count` best elements along the axis, best first. Of equals the
/// earlier comes first, and NaN is the greatest. TopK, ArgMax and sorting are lowered to this.
struct Rank final : OnAxis<Rank> {
  Index count;
  bool largest;

  Rank(Index along, Index best, bool descending)
      : OnAxis(along), count(best), largest(descending) {}

  std::string describe() const override {
    return text("Rank the {} {} along {}", count, largest ? "largest" : "smallest", axis);
  }
  bool has_kernels_for(const Node& node) const override;
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Sums of bilinear samples: images [N, H, W, C] at points [N, P, S, 2], with optional weights
/// [N, P, S], give [N, P, C]. A point is x then y, in f32, and pixel centres are whole numbers.
/// Outside the image there are zeros. GridSample and DeformConv are lowered to this.
struct Sample final : Primitive {
  std::string describe() const override { return "Sample"; }
  Need input_need(const Node& node, std::size_t index) const override {
    return index == 0 ? output_need(node) : Need{.floats = Floats::f32};
  }
  Need output_need(const Node& node) const override;
  BatchRule batch_rule(const Node& /*node*/) const override {
    return {BatchRule::Source::every_input};
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
