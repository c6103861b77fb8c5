#pragma once

#include <cmath>

#include "ops/selection_rule.h"
#include "tercel/predictor.h"

namespace tercel {

/// How far an object is taken to get from one frame to the next, at most, as a share of its size.
inline constexpr float fastest_pace = 0.25F;

inline Corners corners_of(const Box& box) { return {box.x1, box.y1, box.x2, box.y2}; }

inline float overlap(const Box& a, const Box& b) {
  return intersection_over_union(corners_of(a), corners_of(b));
}

/// The side of a square of the same area.
inline float size_of(const Box& box) { return std::sqrt(greater(area_of(corners_of(box)), 0)); }

inline Point centre_of(const Box& box) { return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2}; }

/// Where an object stands.
inline Point foot_of(const Box& box) { return {centre_of(box).x, box.y2}; }

inline float distance(Point a, Point b) { return std::hypot(a.x - b.x, a.y - b.y); }

}  // namespace tercel
