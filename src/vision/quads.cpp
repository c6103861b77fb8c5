#include "vision/quads.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tercel {

Box bounds_of(const Quad& corners) {
  const auto [left, right] = std::ranges::minmax(corners, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(corners, {}, &Point::y);
  return {left.x, top.y, right.x, bottom.y};
}

Quad turned_box(Point centre, float width, float height, float angle) {
  const auto corner = [&, cos = std::cos(angle), sin = std::sin(angle)](float along, float across) {
    return Point{centre.x + (cos * along - sin * across) / 2,
                 centre.y + (sin * along + cos * across) / 2};
  };
  return {corner(width, height), corner(width, -height), corner(-width, -height),
          corner(-width, height)};
}

Gaussian::Gaussian(const Quad& corners)
    : mean{(corners[0].x + corners[2].x) / 2, (corners[0].y + corners[2].y) / 2} {
  // A point that is spread evenly along a side varies by a twelfth of the side's square.
  for (const Point end : {corners[1], corners[3]}) {
    const float x = end.x - corners[0].x;
    const float y = end.y - corners[0].y;
    xx += x * x / 12;
    yy += y * y / 12;
    xy += x * y / 12;
  }
}

float Gaussian::overlap(const Gaussian& other) const {
  constexpr double tiny = 1e-7;
  const auto determinant = [](double a, double b, double c) {
    return std::max(a * b - c * c, 0.0);
  };
  const double a = xx + other.xx, b = yy + other.yy, c = xy + other.xy;
  const double x = mean.x - other.mean.x, y = mean.y - other.mean.y;
  const double both = determinant(a, b, c);
  const double apart = (a * y * y + b * x * x - 2 * c * x * y) / (4 * (both + tiny));
  if (apart > 8) return 0;  // Under 0.001, as for nearly every pair.
  const double each =
      std::sqrt(determinant(xx, yy, xy) * determinant(other.xx, other.yy, other.xy));
  const double distance = std::max(apart + std::log(both / (4 * each + tiny) + tiny) / 2, 0.0);
  return static_cast<float>(1 - std::sqrt(1 - std::exp(-distance)));
}

std::vector<std::size_t> reading_order(std::span<const Quad> lines) {
  constexpr float same_row = 10;  // Pixels, as in PaddleOCR.
  const auto top = [&](std::size_t i) { return lines[i][0].y; };
  std::vector<std::size_t> order(lines.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, top);
  for (auto first = order.begin(); first != order.end();) {
    auto last = first + 1;
    while (last != order.end() && top(*last) - top(*(last - 1)) < same_row) ++last;
    std::ranges::stable_sort(first, last, {}, [&](std::size_t i) { return lines[i][0].x; });
    first = last;
  }
  return order;
}

}  // namespace tercel
