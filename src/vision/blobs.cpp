#include "vision/blobs.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tercel {
namespace {

struct RowSpan {
  int y, first, last;
  std::size_t joined_to;  ///< An earlier span of the same blob, or for its first, itself.
};

std::size_t blob_of(std::vector<RowSpan>& spans, std::size_t span) {
  while (spans[span].joined_to != span)
    span = spans[span].joined_to = spans[spans[span].joined_to].joined_to;
  return span;
}

void add_spans(const Planes& plane, int y, float level, std::vector<RowSpan>& spans) {
  const float* row = plane.row(y);
  const float* above = plane.row(std::max(y - 1, 0));
  for (int x = 0; x < plane.width; ++x) {
    if (!(row[x] > level || above[x] > level)) continue;
    if (spans.empty() || spans.back().y != y || spans.back().last + 1 < x)
      spans.push_back({y, x, x, spans.size()});
    spans.back().last = std::min<int>(x + 1, static_cast<int>(plane.width) - 1);
  }
}

float turn(Point a, Point b, Point c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

/// Andrew's monotone chain.
std::vector<Point> hull_of(std::vector<Point> points) {
  std::ranges::sort(points, {}, [](Point it) { return std::pair(it.x, it.y); });
  std::vector<Point> hull;
  for (int side = 0; side < 2; ++side) {
    const std::size_t start = hull.size();
    for (const Point point : points) {
      while (hull.size() >= start + 2 && turn(hull[hull.size() - 2], hull.back(), point) <= 0)
        hull.pop_back();
      hull.push_back(point);
    }
    hull.pop_back();
    std::ranges::reverse(points);
  }
  return hull;
}

}  // namespace

std::vector<std::vector<Point>> blobs_above(const Planes& plane, float level) {
  std::vector<RowSpan> spans;
  std::size_t earlier = 0;  // The first span of the row before that may still touch.
  for (int y = 0; y < plane.height; ++y) {
    const std::size_t first = spans.size();
    add_spans(plane, y, level, spans);
    for (std::size_t span = first; span < spans.size(); ++span) {
      while (earlier < first && spans[earlier].last + 1 < spans[span].first) ++earlier;
      for (std::size_t other = earlier; other < first && spans[other].first <= spans[span].last + 1;
           ++other) {
        const auto [older, newer] = std::minmax({blob_of(spans, other), blob_of(spans, span)});
        spans[newer].joined_to = older;
      }
    }
    earlier = first;
  }
  std::vector<std::vector<Point>> blobs(spans.size());
  for (std::size_t span = 0; span < spans.size(); ++span) {
    for (const int x : {spans[span].first, spans[span].last}) {
      blobs[blob_of(spans, span)].push_back(
          {static_cast<float>(x), static_cast<float>(spans[span].y)});
    }
  }
  std::erase_if(blobs, [](const std::vector<Point>& blob) { return blob.empty(); });
  return blobs;
}

Quad smallest_box_around(std::vector<Point> points) {
  const std::vector<Point> hull = hull_of(std::move(points));
  Quad best{};
  double least = std::numeric_limits<double>::infinity();
  // One of its sides lies along the hull.
  for (std::size_t i = 0; i < hull.size(); ++i) {
    const Point next = hull[(i + 1) % hull.size()];
    const double length = std::hypot(next.x - hull[i].x, next.y - hull[i].y);
    if (length == 0) continue;
    const double cos = (next.x - hull[i].x) / length, sin = (next.y - hull[i].y) / length;
    const auto along = [&](Point it) { return it.x * cos + it.y * sin; };
    const auto across = [&](Point it) { return it.y * cos - it.x * sin; };
    const auto [start, end] = std::ranges::minmax(hull, {}, along);
    const auto [near, far] = std::ranges::minmax(hull, {}, across);
    const double area = (along(end) - along(start)) * (across(far) - across(near));
    if (area >= least) continue;
    least = area;
    const auto corner = [&](Point a, Point b) {
      return Point{static_cast<float>(along(a) * cos - across(b) * sin),
                   static_cast<float>(along(a) * sin + across(b) * cos)};
    };
    best = {corner(start, near), corner(end, near), corner(end, far), corner(start, far)};
  }
  std::ranges::sort(best, {}, &Point::x);
  if (best[0].y > best[1].y) std::swap(best[0], best[1]);
  if (best[2].y > best[3].y) std::swap(best[2], best[3]);
  return {best[0], best[2], best[3], best[1]};
}

float mean_inside(const Planes& plane, const Quad& box) {
  Quad whole = box;
  for (Point& corner : whole) corner = {std::floor(corner.x), std::floor(corner.y)};
  const auto [top, bottom] = std::ranges::minmax(whole, {}, &Point::y);
  double sum = 0;
  Index count = 0;
  for (auto y = std::max<Index>(std::lround(top.y), 0);
       y <= std::min<Index>(std::lround(bottom.y), plane.height - 1); ++y) {
    float left = std::numeric_limits<float>::max(), right = -left;
    for (int i = 0; i < 4; ++i) {
      const auto [from, to] =
          std::minmax(whole[i], whole[(i + 1) % 4], [](Point a, Point b) { return a.y < b.y; });
      if (y < from.y || y > to.y) continue;
      // A side that is nearly level passes through many cells of a row.
      for (const float reach : {-0.5F, 0.5F}) {
        const float share = from.y == to.y
                                ? reach + 0.5F
                                : std::clamp((y + reach - from.y) / (to.y - from.y), 0.0F, 1.0F);
        left = std::min(left, std::lerp(from.x, to.x, share));
        right = std::max(right, std::lerp(from.x, to.x, share));
      }
    }
    for (auto x = std::max<Index>(std::lround(left), 0);
         x <= std::min<Index>(std::lround(right), plane.width - 1); ++x, ++count) {
      sum += plane.row(y)[x];
    }
  }
  return count > 0 ? static_cast<float>(sum / static_cast<double>(count)) : 0;
}

}  // namespace tercel
