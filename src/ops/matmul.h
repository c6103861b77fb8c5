#pragma once

#include "base/text.h"
#include "ops/primitive.h"

namespace tercel {

/// NumPy's matrix product, times `scale`. After lowering both inputs have rank 2 or more.
struct MatMul final : Primitive {
  float scale = 1;

  std::string describe() const override {
    return scale == 1 ? "MatMul" : text("MatMul times {}", scale);
  }
  Need input_need(const Node& /*node*/, std::size_t index) const override {
    return index == 1 ? Need{Form::matrix, Floats::native} : rows_need;
  }
  Need output_need(const Node& /*node*/) const override { return rows_need; }
  BatchRule batch_rule(const Node& node) const override {
    return {BatchRule::Source::broadcast_inputs, node.output()->rank() <= 2};
  }
  std::shared_ptr<const Primitive> behind_new_axis() const override {
    return std::make_shared<MatMul>(*this);
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// softmax(scale q k^T) v over the last two axes: q [..., Q, D], k [..., K, D] and v [..., K, E],
/// with equal leading axes, give [..., Q, E]. Input 3, if given, is added to the scaled scores and
/// broadcasts to [..., Q, K].
///
/// With input 4, the keys are a grid of an even number W of columns, and the mask is the sum of a
/// term for the key's row and one for its column: inputs 3 and 4 broadcast to [..., Q, K / W] and
/// [..., Q, W].
struct Attention final : Primitive {
  static constexpr Index most_grid_terms = 256;  ///< Rows and columns together.

  float scale = 1;

  /// The mask is a sum of products, so it fits the type of those. Others may hold the lowest float.
  bool mask_is_learned = false;

  std::string describe() const override { return text("Attention, scale {}", scale); }
  Need input_need(const Node& /*node*/, std::size_t index) const override {
    return index >= 3 ? Need{.floats = mask_is_learned ? Floats::native : Floats::any} : rows_need;
  }
  Need output_need(const Node& /*node*/) const override { return rows_need; }
  BatchRule batch_rule(const Node& node) const override {
    return {BatchRule::Source::broadcast_inputs, node.output()->rank() <= 2};
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
