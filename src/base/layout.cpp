#include "base/layout.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

namespace tercel {
namespace {

std::vector<Index> all_axes(std::size_t rank) {
  std::vector<Index> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

Layout Layout::row_major(const Shape& shape) { return ordered(shape, all_axes(shape.size())); }

Layout Layout::ordered(const Shape& shape, const std::vector<Index>& order, Index padding) {
  Layout layout{shape, Shape(shape.size())};
  Index stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    stride *= round_up(std::max<Index>(shape[*axis], 1), axis == order.rbegin() ? padding : 1);
  }
  return layout;
}

bool Layout::is_row_major() const {
  Index expected = 1;
  for (Index axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

std::vector<Index> Layout::order() const {
  std::vector<Index> axes = all_axes(shape.size());
  const auto extent = [&](Index axis) {
    return shape[axis] == 1 ? std::numeric_limits<Index>::max() : std::abs(strides[axis]);
  };
  std::stable_sort(axes.begin(), axes.end(),
                   [&](Index a, Index b) { return extent(a) > extent(b); });
  return axes;
}

Layout Layout::transposed(const std::vector<Index>& permutation) const {
  Layout result{{}, {}, offset};
  for (const Index axis : permutation) {
    result.shape.push_back(shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Layout Layout::sliced(Index axis, Index start, Index count, Index step) const {
  Layout result = *this;
  if (count > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  result.shape[axis] = count;
  return result;
}

Layout Layout::broadcast_to(const Shape& target) const {
  Layout result{target, Shape(target.size(), 0), offset};
  const Index added = std::ssize(target) - rank();
  for (Index axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == target[added + axis]) result.strides[added + axis] = strides[axis];
  }
  return result;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
  Layout result = row_major(target);
  result.offset = offset;
  if (element_count(target) <= 1) return result;

  // From the innermost axis outwards, deal each evenly strided run out to the target's axes.
  Index next = rank() - 1;
  Index run = 1;
  Index stride = 1;
  for (Index axis = result.rank() - 1; axis >= 0; --axis) {
    while (run % target[axis] != 0) {
      while (shape[next] == 1) --next;
      if (run == 1) stride = strides[next];
      if (strides[next] != stride * run) return std::nullopt;
      run *= shape[next--];
    }
    result.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return result;
}

std::vector<Layout> merge_axes(std::vector<Layout> layouts) {
  const std::vector<Index> order = layouts.front().order();
  const Shape shape = layouts.front().shape;
  std::vector<Layout> merged(layouts.size());
  for (const Index axis : order) {
    if (shape[axis] == 1) continue;
    bool continues = merged.front().rank() > 0;
    for (std::size_t i = 0; continues && i < layouts.size(); ++i) {
      continues = merged[i].strides.back() == layouts[i].strides[axis] * shape[axis];
    }
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      if (!continues) {
        merged[i].shape.push_back(1);
        merged[i].strides.emplace_back();
      }
      merged[i].shape.back() *= shape[axis];
      merged[i].strides.back() = layouts[i].strides[axis];
    }
  }
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (merged[i].rank() == 0) merged[i] = Layout::row_major({1});
    merged[i].offset = layouts[i].offset;
  }
  return merged;
}

}  // namespace tercel
