#pragma once

#include "ops/primitive.h"
#include "ops/window.h"

namespace tercel {

enum class PoolKind : std::uint8_t { max, average };

/// MaxPool (its first output) and AveragePool over [N, C, spatial...].
struct Pool final : Primitive {
  PoolKind kind = PoolKind::max;
  Window window;

  /// Whether the declared padding takes part, as zeros: `count_include_pad` for an average, a
  /// fused Pad node for a maximum. What ceil_mode adds beyond it never does.
  bool pads_are_zeros = false;

  std::string describe() const override {
    return (kind == PoolKind::max ? "MaxPool" : "AveragePool") + to_string(window);
  }
  bool has_kernels_for(const Node& node) const override;
  Need output_need(const Node& /*node*/) const override { return image_need; }
  BatchRule batch_rule(const Node& /*node*/) const override { return {}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
