#pragma once

#include <optional>
#include <vector>

#include "graph/operator.h"

namespace tercel {

/// An operator that only picks and rearranges the elements of its one input, as its members say.
/// The compiler turns it into strides, so no kernel runs. ONNX's Reshape, Flatten, Squeeze, Split,
/// Slice, Expand, DepthToSpace and the like are lowered to these once their arguments are known.
struct ViewOperator : Operator {
  /// The output's layout over the input's memory, or nothing if strides cannot describe it. They
  /// always can for a row-major input.
  virtual std::optional<Layout> view(const Layout& input) const = 0;

  /// The layout that the input must have for `view` to give `output`, if there is one.
  virtual std::optional<Layout> source_view(const Layout& /*output*/,
                                            const Shape& /*input*/) const {
    return std::nullopt;
  }

  std::optional<TensorTypes> infer(const Operands& inputs) const final;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const final;
};

struct ReshapeView final : ViewOperator {
  Shape shape;

  explicit ReshapeView(Shape target) : shape(std::move(target)) {}
  std::optional<Layout> view(const Layout& input) const override { return input.reshaped(shape); }
  std::optional<Layout> source_view(const Layout& output, const Shape& input) const override {
    return output.reshaped(input);
  }
};

struct TransposeView final : ViewOperator {
  std::vector<Index> permutation;

  explicit TransposeView(std::vector<Index> axes) : permutation(std::move(axes)) {}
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
  std::optional<Layout> view(const Layout& input) const override {
    return input.sliced(axis, start, count, step);
  }
};

struct BroadcastView final : ViewOperator {
  Shape shape;

  explicit BroadcastView(Shape target) : shape(std::move(target)) {}
  std::optional<Layout> view(const Layout& input) const override {
    return input.broadcast_to(shape);
  }
};

/// Joins its inputs along `axis`. The compiler has their producers write straight into the output.
struct Concat final : Operator {
  Index axis;  ///< Not negative after lowering.

  explicit Concat(Index along) : axis(along) {}
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
