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
      : layouts_(merge_axes(std::move(layouts))),
        positions_(element_count(layouts_[0].shape)),
        tasks_(task_count(target, positions_, positions_ * cost)) {}

  /// Between the elements of a run.
  Index stride(std::size_t layout) const { return layouts_[layout].strides.back(); }

  /// Calls `visit(starts, count, scratch)` for each run.
  template <class Visit>
  void for_runs(const Frame& frame, const Visit& visit) const {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const Range own = Range{0, positions_}.part(task, tasks_);
      for (Index at = own.begin, count = 0; at < own.end; at += count) {
        const Index length = layouts_[0].shape.back();
        count = std::min({longest_run, length - at % length, own.end - at});
        Starts starts{};
        for (std::size_t i = 0; i < layouts_.size(); ++i)
          starts[i] = offset_at(layouts_[i], layouts_[i].rank(), at);
        visit(starts, count, scratch);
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

  template <class Wide>
  void read(Wide* to) const;
  template <class Wide>
  void write(const Wide* from) const;
};

template <class Wide>
using RunBuffer = std::array<Wide, Walk::longest_run>;

}  // namespace tercel::cpu
