#pragma once

#include <vector>

#include "graph/operator.h"
#include "ops/resample_tap.h"

namespace tercel {

/// [N, C, H, W] -> [N, C, rows.size(), columns.size()]. Nearest and bilinear Resize are lowered to
/// this, so kernels follow a table and know nothing of coordinate and rounding modes. Where a
/// fraction is zero, `high` equals `low` and the value is copied exactly, even an infinite one.
struct Resample final : Operator {
  std::vector<ResampleTap> rows;
  std::vector<ResampleTap> columns;

  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
