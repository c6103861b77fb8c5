#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/index.h"
#include "tercel/tensor.h"

namespace tercel {

/// No tensor has more elements, so a count times an element's size never overflows.
inline constexpr Index max_elements = Index{1} << 40;

/// The product of the sizes. Fails on a negative size, or past `max_elements`.
Index element_count(std::span<const Index> sizes);

/// "1x3x224x224", or "scalar".
std::string to_string(const Shape& shape);

/// An axis in [-rank, rank) as one in [0, rank). Fails on any other.
Index normalize_axis(Index axis, Index rank);

/// The shape to which both broadcast, by NumPy's rule. Fails if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Steps `position` to the next in row-major order. Returns false, at all zeros, after the last.
bool next_position(std::span<Index> position, std::span<const Index> sizes);

}  // namespace tercel
