#pragma once

#include "cpu/blocks.h"

namespace tercel::cpu {

/// Cuts the tensors of an element-wise node into matching blocks that fit the L1 cache. A block's
/// columns run along the output's innermost axis, or along several axes where that one is short.
class Tiling {
 public:
  static constexpr Index block_elements = 2048;

  /// View 0 is the node's output, and the others are its inputs.
  Tiling(const Node& node, bool only_copies);

  struct Place {
    Index matrix;
    Index row;
    Index column;
    Extent extent;
  };

  Index size() const { return matrices_ * grid_.rows * grid_.columns; }
  Place operator[](Index block) const;

  Block block(const Frame& frame, std::size_t view, const Place& place) const;

 private:
  void join_short_axes(bool only_copies);
  void choose_rows();

  /// Their last two axes are the rows and columns of matrices.
  std::vector<View> views_;

  /// Each step along the last axis of `views_` stands for this many columns.
  Index joined_ = 1;

  /// For each view, where a block's columns lie. Empty if they are evenly spaced.
  std::vector<std::vector<Index>> column_offsets_;

  Index matrices_;
  Extent matrix_;
  Extent block_;
  Extent grid_;  ///< The blocks in a matrix.
};

}  // namespace tercel::cpu
