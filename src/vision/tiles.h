#pragma once

// Finding small objects in a large picture, by showing the network parts of it.

#include "vision/outline.h"

namespace tercel {

/// `region` itself, then overlapping tiles of `size`, and of larger sizes between the two. Any
/// object lies whole in one of them, at a scale where it can be seen.
std::vector<Region> tiles_of(const Region& region, InputSize size);

/// Each object once, from the `results` for those `tiles`.
Result merge_tiles(std::span<const Region> tiles, std::vector<Result> results, float iou,
                   std::optional<int> most);

}  // namespace tercel
