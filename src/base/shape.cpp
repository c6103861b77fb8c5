#include "base/shape.h"

#include <algorithm>

#include "base/error.h"

namespace tercel {

Index element_count(std::span<const Index> sizes) {
  constexpr std::size_t max_rank = 32;
  if (sizes.size() > max_rank) fail("a rank of {} is past the limit of {}", sizes.size(), max_rank);
  // Zeros are left out of the product, so that the strides of an empty tensor cannot overflow.
  Index count = 1;
  bool empty = false;
  for (const Index size : sizes) {
    if (size < 0) fail("the shape {} has a negative size", join(sizes, "x"));
    if (size > max_elements / count) {
      fail("the shape {} is past the limit of 2^40 elements", join(sizes, "x"));
    }
    empty = empty || size == 0;
    count *= std::max<Index>(size, 1);
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) { return shape.empty() ? "scalar" : join(shape, "x"); }

Index normalize_axis(Index axis, Index rank) {
  if (axis < -rank || axis >= rank) fail("axis {} does not exist at rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto size = result.rbegin();
  for (auto other = shorter.rbegin(); other != shorter.rend(); ++other, ++size) {
    if (*size == 1) {
      *size = *other;
    } else if (*other != 1 && *other != *size) {
      fail("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

bool next_position(std::span<Index> position, std::span<const Index> sizes) {
  for (std::size_t axis = position.size(); axis-- > 0;) {
    if (++position[axis] < sizes[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

}  // namespace tercel
