#pragma once

// The connected parts of a map, and the turned boxes around them.

#include "vision/planes.h"

namespace tercel {

/// For each group of cells above `level` that touch, even by a corner: the ends of its rows. Each
/// cell first spreads to the right and down by one.
std::vector<std::vector<Point>> blobs_above(const Planes& plane, float level);

/// The turned box of the least area around `points`, clockwise from its top left.
Quad smallest_box_around(std::vector<Point> points);

/// The mean of the cells in `box`, whose corners are cut to whole cells.
float mean_inside(const Planes& plane, const Quad& box);

}  // namespace tercel
