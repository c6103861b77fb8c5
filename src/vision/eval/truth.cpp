#include "vision/eval/truth.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "ops/selection_rule.h"

namespace tercel {
namespace {

/// Where an outline crosses the middles of columns, as positions down each column in turn.
/// Published figures depend on the very pixels of COCO's tools, which trace on a grid five times as
/// fine.
std::vector<Index> crossings_of(std::span<const Vertex> outline, Index width, Index height) {
  constexpr Index fine = 5;
  const auto snapped = [](double position) {
    return static_cast<Index>(std::trunc(position + 0.5));
  };
  std::vector<Index> crossings;
  for (std::size_t i = 0; i < outline.size(); ++i) {
    const Vertex next = outline[(i + 1) % outline.size()];
    std::array from{snapped(fine * outline[i].x), snapped(fine * outline[i].y)};
    std::array to{snapped(fine * next.x), snapped(fine * next.y)};
    const int major = std::abs(to[0] - from[0]) >= std::abs(to[1] - from[1]) ? 0 : 1;
    if (to[major] < from[major]) std::swap(from, to);
    const Index steps = to[major] - from[major];
    const double slope = static_cast<double>(to[1 - major] - from[1 - major]) /
                         static_cast<double>(std::max<Index>(steps, 1));
    const auto point = [&](Index step) {
      std::array at = from;
      at[major] += step;
      at[1 - major] =
          snapped(static_cast<double>(from[1 - major]) + slope * static_cast<double>(step));
      return at;
    };
    for (Index step = 0; step < steps; ++step) {
      const std::array a = point(step);
      const std::array b = point(step + 1);
      const Index x = std::min(a[0], b[0]);
      if (a[0] == b[0] || x % fine != fine / 2 || x / fine >= width) continue;
      const Index y = std::max<Index>(std::min(a[1], b[1]) - fine / 2, 0);
      crossings.push_back(x / fine * height + std::min(ceil_div(y, fine), height));
    }
  }
  std::ranges::sort(crossings);
  return crossings;
}

/// Sets the pixels from each even one of `edges` to the next.
void paint_between(std::span<const Index> edges, std::vector<bool>& pixels) {
  const auto at = [&](std::size_t i) {
    return pixels.begin() +
           std::min(i < edges.size() ? edges[i] : std::ssize(pixels), std::ssize(pixels));
  };
  for (std::size_t i = 0; i < edges.size(); i += 2) std::fill(at(i), at(i + 1), true);
}

double box_overlap(const Box& found, const TrueObject& truth) {
  const Corners a{found.x1, found.y1, found.x2, found.y2};
  const Corners b{truth.box.x1, truth.box.y1, truth.box.x2, truth.box.y2};
  if (!truth.is_crowd) return intersection_over_union(a, b);
  const float shared =
      area_of({greater(a.x1, b.x1), greater(a.y1, b.y1), lesser(a.x2, b.x2), lesser(a.y2, b.y2)});
  return shared > 0 ? shared / area_of(a) : 0;
}

double corner_overlap(const Quad& found, const TrueObject& truth) {
  std::array<Vertex, 4> corners;
  std::ranges::transform(found, corners.begin(), [](Point at) { return Vertex{at.x, at.y}; });
  const auto [x1, y1, x2, y2] = truth.box;
  const std::vector<Vertex> upright{{x1, y1}, {x2, y1}, {x2, y2}, {x1, y2}};
  return convex_overlap(truth.has_corners() ? truth.outlines.front() : upright, corners);
}

/// How far people differ in placing a keypoint, for an object of size one. Only COCO's 17 have been
/// measured. Any other set gets equal ones, as in Ultralytics.
double spread_of(std::size_t keypoint, std::size_t keypoints) {
  constexpr std::array nose_and_pairs{0.026, 0.025, 0.035, 0.079, 0.072,
                                      0.062, 0.107, 0.087, 0.089};
  return keypoints == 17 ? nose_and_pairs.at((keypoint + 1) / 2)
                         : 1.0 / static_cast<double>(keypoints);
}

}  // namespace

void TrueObject::scale(int width, int height) {
  const auto across = static_cast<float>(width);
  const auto down = static_cast<float>(height);
  box = {box.x1 * across, box.y1 * down, box.x2 * across, box.y2 * down};
  for (std::vector<Vertex>& outline : outlines) {
    for (Vertex& vertex : outline) vertex = {vertex.x * width, vertex.y * height};
  }
  for (Keypoint& point : keypoints) point = {point.x * across, point.y * down, point.score};
  area *= static_cast<double>(width) * height;
}

Target::Target(const TrueObject& object, Geometry geometry, int picture_width, int picture_height)
    : object_(object), geometry_(geometry), height_(picture_height) {
  if (geometry != Geometry::masks) return;
  const RunLengths& runs = object.runs;
  if (!runs.counts.empty() && (runs.width != picture_width || runs.height != picture_height)) {
    fail("a mask is of {}x{}, but its picture of {}x{}", runs.width, runs.height, picture_width,
         picture_height);
  }
  pixels_.resize(static_cast<std::size_t>(picture_width) * picture_height);
  std::vector<Index> edges(runs.counts.size());
  std::partial_sum(runs.counts.begin(), runs.counts.end(), edges.begin());
  paint_between(edges, pixels_);
  for (const std::vector<Vertex>& outline : object.outlines) {
    paint_between(crossings_of(outline, picture_width, picture_height), pixels_);
  }
  pixel_count_ = std::ranges::count(pixels_, true);
}

bool Target::is_required() const {
  if (object_.is_crowd) return false;
  if (geometry_ == Geometry::masks) return object_.has_shape();
  const auto is_labelled = [](const Keypoint& point) { return point.score > 0; };
  return geometry_ != Geometry::keypoints || std::ranges::any_of(object_.keypoints, is_labelled);
}

double Target::mask_overlap(const Mask& found) const {
  Index size = 0;
  Index shared = 0;
  const std::uint8_t* pixel = found.values.data();
  for (int y = found.top; y < found.top + found.height; ++y) {
    for (int x = found.left; x < found.left + found.width; ++x) {
      if (*pixel++ == 0) continue;
      ++size;
      shared += pixels_[static_cast<std::size_t>(x) * height_ + y] ? 1 : 0;
    }
  }
  const Index whole = object_.is_crowd ? size : size + pixel_count_ - shared;
  return shared > 0 ? static_cast<double>(shared) / static_cast<double>(whole) : 0;
}

double Target::keypoint_similarity(std::span<const Keypoint> found) const {
  const std::vector<Keypoint>& truth = object_.keypoints;
  if (!truth.empty() && truth.size() != found.size()) {
    fail("an object has {} keypoints, but the model finds {}", truth.size(), found.size());
  }
  // With none labelled, anywhere within three times the box is right.
  const auto past = [](float at, float low, float high) {
    return std::max({2 * low - high - at, at - (2 * high - low), 0.0F});
  };
  const bool has_labels =
      std::ranges::any_of(truth, [](const Keypoint& it) { return it.score > 0; });
  const Box& box = object_.box;
  double total = 0;
  int counted = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (has_labels && truth[i].score <= 0) continue;
    const double dx = has_labels ? found[i].x - truth[i].x : past(found[i].x, box.x1, box.x2);
    const double dy = has_labels ? found[i].y - truth[i].y : past(found[i].y, box.y1, box.y2);
    const double spread = spread_of(i, found.size());
    total += std::exp(-(dx * dx + dy * dy) / (8 * spread * spread * std::max(object_.area, 1e-9)));
    ++counted;
  }
  return total / std::max(counted, 1);
}

double Target::overlap(const Result& found, std::size_t row) const {
  switch (geometry_) {
    case Geometry::corners: return corner_overlap(found.corners[row], object_);
    case Geometry::keypoints: return keypoint_similarity(found.keypoints[row]);
    case Geometry::masks:
      // What is found of an object with only a box is neither right nor wrong.
      if (object_.has_shape()) return mask_overlap(found.masks[row]);
      break;
    case Geometry::boxes: break;
  }
  return box_overlap(found.boxes[row], object_);
}

}  // namespace tercel
