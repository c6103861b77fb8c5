#pragma once

#include <vector>

#include "base/text.h"
#include "ops/primitive.h"
#include "ops/resample_tap.h"

namespace tercel {

/// [N, C, H, W] -> [N, C, rows.size(), columns.size()]. Nearest and bilinear Resize are lowered to
/// this, so kernels follow a table and know nothing of coordinate and rounding modes. Where a
/// fraction is zero, `high` equals `low` and the value is copied exactly, even an infinite one.
struct Resample final : Primitive {
  std::vector<ResampleTap> rows;
  std::vector<ResampleTap> columns;

  std::string describe() const override {
    return text("Resample to {}x{}", rows.size(), columns.size());
  }
  bool has_kernels_for(const Node& node) const override;
  Need output_need(const Node& /*node*/) const override { return image_need; }
  BatchRule batch_rule(const Node& /*node*/) const override { return {}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
