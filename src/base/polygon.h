#pragma once

#include <span>

namespace tercel {

struct Vertex {
  double x = 0;
  double y = 0;
};

/// The area that two convex polygons share, over that which they cover. Each may run either way.
double convex_overlap(std::span<const Vertex> a, std::span<const Vertex> b);

/// Positive if it runs clockwise, with y downwards.
double signed_area(std::span<const Vertex> polygon);

}  // namespace tercel
