#pragma once

#include <optional>
#include <vector>

#include "base/shape.h"

namespace tercel {

/// Where each element of a tensor lies: at `offset + sum(position * strides)`, in elements.
/// A stride may be zero (a broadcast) or negative (a reversed slice).
struct Layout {
  Shape shape;
  Shape strides;
  Index offset = 0;

  static Layout row_major(const Shape& shape);

  /// Without gaps, with axes nested as `order` lists them, outermost first. Only the innermost
  /// axis is padded, to a multiple of `padding` elements.
  static Layout ordered(const Shape& shape, const std::vector<Index>& order, Index padding = 1);

  Index rank() const { return std::ssize(shape); }
  bool is_row_major() const;

  /// The axes from the largest stride to the smallest. Axes of size 1 come first.
  std::vector<Index> order() const;

  Layout transposed(const std::vector<Index>& permutation) const;
  Layout sliced(Index axis, Index start, Index count, Index step = 1) const;
  Layout broadcast_to(const Shape& target) const;

  /// The same elements, in the same row-major sequence, under another shape, if strides can
  /// describe that.
  std::optional<Layout> reshaped(const Shape& target) const;

  bool operator==(const Layout&) const = default;
};

/// Rewrites layouts of one shape into the fewest loops that visit their elements in step: axes are
/// sorted as in the first layout, and neighbours merged where all allow it. The rank stays >= 1.
std::vector<Layout> merge_axes(std::vector<Layout> layouts);

}  // namespace tercel
