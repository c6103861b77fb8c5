#include "cpu/tiling.h"

namespace tercel::cpu {
namespace {

/// Below this many elements, finding a block costs as much as reading them one by one.
constexpr Index small_matrix = 256;

/// Rows shorter than this leave vectors too empty.
constexpr Index short_row = 6;

/// The axis that should be a block's rows, given that the last is its columns: one along which an
/// input that has to be transposed is adjacent, or else the next to last.
Index row_axis(const std::vector<View>& views) {
  const Index last = views.front().rank() - 1;
  for (const View& view : views) {
    if (view.strides[last] == 0 || view.strides[last] == 1) continue;
    const Index adjacent = std::ranges::find(view.strides, 1) - view.strides.begin();
    if (adjacent < last) return adjacent;
  }
  return last - 1;
}

std::vector<View> merged_views(const Node& node) {
  std::vector<View> views = {node.output()->view.value()};
  for (const Value* input : node.inputs) views.push_back(input->view.value());
  std::vector<Layout> layouts(views.size());
  std::ranges::transform(views, layouts.begin(),
                         [&](const View& view) { return view.broadcast_to(views[0].shape); });
  layouts = merge_axes(std::move(layouts));
  for (std::size_t i = 0; i < views.size(); ++i) views[i] = views[i].with(layouts[i]);
  return views;
}

}  // namespace

Tiling::Tiling(const Node& node, bool only_copies)
    : views_(merged_views(node)), column_offsets_(views_.size()) {
  if (views_[0].rank() > 1) join_short_axes(only_copies);
  choose_rows();
  const Shape& shape = views_[0].shape;
  matrix_ = {shape.rbegin()[1], shape.back() * joined_};
  matrices_ = element_count(shape) / shape.rbegin()[1] / shape.back();
  // A transposition should use whole cache lines on both sides.
  const bool transposes = std::ranges::any_of(views_, [](const View& view) {
    return view.strides.back() > 1 && view.strides.rbegin()[1] == 1;
  });
  // Rows that are left whole are written as one stream.
  const Index strip_rows = matrix_.columns <= block_elements / 16 ? 16 : 32;
  const Index least_rows = transposes ? std::min(matrix_.rows, strip_rows) : 1;
  const Index most_columns = block_elements / least_rows / 16 * 16;
  block_.columns = std::min(matrix_.columns, std::max<Index>(most_columns / joined_, 1) * joined_);
  block_.rows = std::min(matrix_.rows, block_elements / block_.columns);
  if (transposes && block_.rows > 16 && block_.rows < matrix_.rows) block_.rows -= block_.rows % 16;
  grid_ = {ceil_div(matrix_.rows, block_.rows), ceil_div(matrix_.columns, block_.columns)};
}

void Tiling::join_short_axes(bool only_copies) {
  const Shape shape = views_[0].shape;
  const Index rows = row_axis(views_);
  // A copy of short rows that follow each other in the output has a micro-kernel of its own.
  const bool is_thin = shape.back() < short_row && !(only_copies && rows == std::ssize(shape) - 2);
  const bool is_small = shape.size() > 2 && shape[rows] * shape.back() < small_matrix;
  if (!is_thin && !is_small) return;

  Index outer = std::ssize(shape) - 1;
  for (; outer > 0 && joined_ * shape[outer] < small_matrix / 4; --outer) joined_ *= shape[outer];
  const Index columns = std::min(shape[outer] * joined_, block_elements);
  for (std::size_t i = 0; i < views_.size(); ++i) {
    View& view = views_[i];
    std::vector<Index>& offsets = column_offsets_[i];
    for (Index column = 0; column < columns; ++column)
      offsets.push_back(offset_at(view, view.rank(), column));
    const auto is_uneven = [&](Index a, Index b) { return b - a != offsets[1]; };
    if (std::ranges::adjacent_find(offsets, is_uneven) == offsets.end()) offsets.clear();
    view.shape.resize(outer + 1);
    view.strides.resize(outer + 1);
  }
}

void Tiling::choose_rows() {
  for (View& view : views_) {
    if (view.rank() == 1) view = view.with(view.broadcast_to({1, view.shape[0]}));
  }
  const Index rows = row_axis(views_);
  for (View& view : views_) {
    std::swap(view.shape[rows], view.shape.rbegin()[1]);
    std::swap(view.strides[rows], view.strides.rbegin()[1]);
  }
}

Tiling::Place Tiling::operator[](Index block) const {
  const Index column = block % grid_.columns * block_.columns;
  const Index row = block / grid_.columns % grid_.rows * block_.rows;
  return {block / grid_.columns / grid_.rows,
          row,
          column,
          {std::min(block_.rows, matrix_.rows - row),
           std::min(block_.columns, matrix_.columns - column)}};
}

Block Tiling::block(const Frame& frame, std::size_t view, const Place& place) const {
  const View& whole = views_[view];
  const Index axes = whole.rank() - 2;
  const Index within =
      place.row * whole.strides[axes] + place.column / joined_ * whole.strides[axes + 1];
  Block block(frame, whole, offset_at(whole, axes, place.matrix) + within, place.extent);
  if (column_offsets_[view].empty()) {
    block.column_stride /= joined_;
  } else {
    block.column_offsets = column_offsets_[view].data();
    if (block.column_stride == 0) block.period = joined_;
  }
  return block;
}

}  // namespace tercel::cpu
