#include "base/polygon.h"

#include <cmath>
#include <vector>

namespace tercel {
namespace {

/// The part of `polygon` on one side of the line from `from` to `to`, which `sense` chooses.
std::vector<Vertex> cut_along(const std::vector<Vertex>& polygon, Vertex from, Vertex to,
                              double sense) {
  const auto depth = [&](Vertex p) {
    return sense * ((to.x - from.x) * (p.y - from.y) - (to.y - from.y) * (p.x - from.x));
  };
  std::vector<Vertex> kept;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Vertex p = polygon[i];
    const Vertex q = polygon[(i + 1) % polygon.size()];
    if (depth(p) >= 0) kept.push_back(p);
    if ((depth(p) >= 0) == (depth(q) >= 0)) continue;
    const double share = depth(p) / (depth(p) - depth(q));
    kept.push_back({std::lerp(p.x, q.x, share), std::lerp(p.y, q.y, share)});
  }
  return kept;
}

}  // namespace

double signed_area(std::span<const Vertex> polygon) {
  double twice = 0;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Vertex next = polygon[(i + 1) % polygon.size()];
    twice += polygon[i].x * next.y - next.x * polygon[i].y;
  }
  return twice / 2;
}

double convex_overlap(std::span<const Vertex> a, std::span<const Vertex> b) {
  const double area_a = signed_area(a);
  const double area_b = signed_area(b);
  if (area_a == 0 || area_b == 0) return 0;
  std::vector<Vertex> both(a.begin(), a.end());
  for (std::size_t i = 0; i < b.size() && !both.empty(); ++i) {
    both = cut_along(both, b[i], b[(i + 1) % b.size()], std::copysign(1.0, area_b));
  }
  const double shared = std::abs(signed_area(both));
  return shared / (std::abs(area_a) + std::abs(area_b) - shared);
}

}  // namespace tercel
