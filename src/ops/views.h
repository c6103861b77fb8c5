#pragma once

#include <optional>
#include <vector>

#include "base/text.h"
#include "ops/primitive.h"

namespace tercel {

/// An operator that only picks and rearranges the elements of its one input, as its members say.
/// The compiler turns it into strides, so no kernel runs. ONNX's Reshape, Flatten, Squeeze, Split,
/// Slice, Expand, DepthToSpace and the like are lowered to these once their arguments are known.
struct ViewOperator : Primitive {
  /// The output's layout over the input's memory, or nothing if strides cannot describe it. They
  /// always can for a row-major input.
  virtual std::optional<Layout> view(const Layout& input) const = 0;

  /// The layout that the input must have for `view` to give `output`, if there is one.
  virtual std::optional<Layout> source_view(const Layout& /*output*/,
                                            const Shape& /*input*/) const {
    return std::nullopt;
  }

  /// Where strides fall short, a kernel copies.
  bool has_kernels_for(const Node& node) const final { return all_types_are(node, is_kernel_type); }

  std::optional<TensorTypes> infer(const Operands& inputs) const final;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const final;
};

struct ReshapeView final : ViewOperator {
  Shape shape;

  explicit ReshapeView(Shape target) : shape(std::move(target)) {}
  std::string describe() const override { return "Reshape"; }
  BatchRule batch_rule(const Node& /*node*/) const override {
    return {BatchRule::Source::reshaped};
  }
  std::optional<Layout> view(const Layout& input) const override { return input.reshaped(shape); }
  std::optional<Layout> source_view(const Layout& output, const Shape& input) const override {
    return output.reshaped(input);
  }
};

struct TransposeView final : ViewOperator {
  std::vector<Index> permutation;

  explicit TransposeView(std::vector<Index> axes) : permutation(std::move(axes)) {}
  std::vector<Index> inverse() const;
  std::string describe() const override { return text("Transpose {}", join(permutation)); }
  BatchRule batch_rule(const Node& /*node*/) const override {
    return {.mixes_rows = permutation[0] != 0};
  }
  std::shared_ptr<const Primitive> behind_new_axis() const override;
  std::optional<Layout> view(const Layout& input) const override {
    return input.transposed(permutation);
  }
  std::optional<Layout> source_view(const Layout& output, const Shape& input) const override;
};

/// `count` positions along one axis, from `start`, `step` apart.
struct SliceView final : ViewOperator {
  Index axis;
  Index start;
  Index count;
  Index step;

  SliceView(Index along, Index first, Index length, Index stride = 1)
      : axis(along), start(first), count(length), step(stride) {}
  std::string describe() const override {
    return text("Slice along {} from {}, step {}", axis, start, step);
  }
  BatchRule batch_rule(const Node& /*node*/) const override { return {.mixes_rows = axis == 0}; }
  std::shared_ptr<const Primitive> behind_new_axis() const override {
    return std::make_shared<SliceView>(axis + 1, start, count, step);
  }
  std::optional<Layout> view(const Layout& input) const override {
    return input.sliced(axis, start, count, step);
  }
};

struct BroadcastView final : ViewOperator {
  Shape shape;

  explicit BroadcastView(Shape target) : shape(std::move(target)) {}
  std::string describe() const override { return "Broadcast"; }
  BatchRule batch_rule(const Node& /*node*/) const override {
    return {BatchRule::Source::repeated};
  }
  std::optional<Layout> view(const Layout& input) const override {
    return input.broadcast_to(shape);
  }
};

/// Joins its inputs along `axis`. The compiler has their producers write straight into the output.
struct Concat final : OnAxis<Concat, BatchRule::Source::every_input> {
  explicit Concat(Index along) : OnAxis(along) {}

  std::string describe() const override { return text("Concat along {}", axis); }
  bool has_kernels_for(const Node& node) const override {
    return all_types_are(node, is_kernel_type);
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
