#pragma once

// For kernels that take any strides and any element type, and so cannot use the micro-kernels.

#include <array>

#include "cpu/blocks.h"

namespace tercel::cpu {

/// Visits layouts of one shape in step, on all threads, a run along the innermost axis at a time.
class Walk {
 public:
  static constexpr Index longest_run = 256;

  /// Where a run starts in each layout, past the layout's own offset.
  using Starts = std::array<Index, 3>;

  /// `cost` is the number of elements that are handled at each position.
  Walk(const Target& target, std::vector<Layout> layouts, Index cost = 1)
      : layouts_(with_long_runs(merge_axes(std::move(layouts)))),
        positions_(element_count(layouts_[0].shape)),
        tasks_(task_count(target, positions_, positions_ * cost)) {}

  /// Of the innermost axis.
  Index length() const { return layouts_[0].shape.back(); }

  /// Between the elements of a run.
  Index stride(std::size_t layout) const { return layouts_[layout].strides.back(); }

  /// Between the runs of a block.
  Index row_stride(std::size_t layout) const {
    return layouts_[layout].rank() > 1 ? layouts_[layout].strides.rbegin()[1] : 0;
  }

  /// Calls `visit(starts, extent, scratch)` for blocks of the two innermost axes, of any size.
  template <class Visit>
  void for_blocks(const Frame& frame, const Visit& visit) const {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      for (Range left = Range{0, positions_}.part(task, tasks_); left.size() > 0;) {
        const Extent extent = first_block(left);
        visit(starts_at(left.begin), extent, scratch);
        left.begin += extent.rows * extent.columns;
      }
    });
  }

  /// Calls `visit(starts, count, scratch)` for each run.
  template <class Visit>
  void for_runs(const Frame& frame, const Visit& visit) const {
    Starts across{};
    Starts down{};
    for (std::size_t i = 0; i < layouts_.size(); ++i)
      across[i] = stride(i), down[i] = row_stride(i);
    for_blocks(frame, [&](const Starts& corner, Extent extent, Scratch scratch) {
      for (Index row = 0; row < extent.rows; ++row) {
        for (Index column = 0; column < extent.columns; column += longest_run) {
          const auto at = [&](int i) { return corner[i] + row * down[i] + column * across[i]; };
          visit(Starts{at(0), at(1), at(2)}, std::min(longest_run, extent.columns - column),
                scratch);
        }
      }
    });
  }

  /// Calls `visit(starts, scratch)` for each position.
  template <class Visit>
  void for_positions(const Frame& frame, const Visit& visit) const {
    for_runs(frame, [&](Starts starts, Index count, Scratch scratch) {
      for (Index position = 0; position < count; ++position) {
        visit(starts, scratch);
        for (std::size_t i = 0; i < layouts_.size(); ++i) starts[i] += stride(i);
      }
    });
  }

 private:
  /// Finding a run costs as much as several elements, so a very short axis goes outside the next.
  static std::vector<Layout> with_long_runs(std::vector<Layout> layouts);

  Extent first_block(Range positions) const;
  Starts starts_at(Index position) const;

  std::vector<Layout> layouts_;
  Index positions_;
  Index tasks_;
};

/// Evenly spaced elements of any type, which are read and written as Index or as double.
struct Run {
  std::byte* data;
  DType dtype;
  Index stride;
  Index count;

  Run(const Frame& frame, const View& view, Index start, Index step, Index length)
      : data(frame.at<std::byte>(view) + start * size_of(view.dtype)),
        dtype(view.dtype),
        stride(step),
        count(length) {}

  /// The elements where they are, if they are adjacent and of that type. Else null.
  template <class T>
  T* adjacent() const {
    return dtype == dtype_of<T>() && (stride == 1 || count == 1) ? reinterpret_cast<T*>(data)
                                                                 : nullptr;
  }

  /// The elements where they are if that can be, and else in `spare`.
  const Index* integers(Index* spare) const {
    if (const Index* in_place = adjacent<Index>()) return in_place;
    read(spare);
    return spare;
  }

  template <class Wide>
  void read(Wide* to) const;
  template <class Wide>
  void write(const Wide* from) const;
};

template <class Wide>
using RunBuffer = std::array<Wide, Walk::longest_run>;

}  // namespace tercel::cpu
