#pragma once

// Heads with an output for each stride and each kind of value, [B, n, width] or [B n, width].
// Their names and order vary, so they are told apart by their sizes.

#include "vision/heads/grids.h"

namespace tercel {

class StridedOutputs {
 public:
  /// Empty unless every stride from 8 up has as many outputs, with one or two rows for each cell.
  static std::optional<StridedOutputs> of(const Outline& outline);

  std::vector<CellGrid> grids;
  Shape widths;  ///< Of one stride's outputs, in the model's order.

  /// The output at `position` among each stride's, as one list [B, N, width].
  Value* joined(HeadBuilder& builder, std::size_t position) const;

  /// The same for the first that has `width`.
  Value* of_width(HeadBuilder& builder, Index width) const;

 private:
  std::vector<std::vector<std::size_t>> outputs_;  ///< By stride.
};

}  // namespace tercel
