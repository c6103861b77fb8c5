// DB, which gives the probability, [B, 1, H, W], that each pixel is in the core of a line of text.

#include <algorithm>
#include <numbers>

#include "vision/blobs.h"
#include "vision/heads/text.h"
#include "vision/quads.h"
#include "vision/results.h"

namespace tercel {
namespace {

float shorter_side(const Quad& box) {
  return std::min(distance(box[0], box[1]), distance(box[0], box[3]));
}

Match match_text_finder(const Outline& outline) {
  const auto map = DenseMap::of(outline, 0);
  if (!map || map->channels != 1 || !is_float(outline.outputs[0].dtype)) return {};
  // It grows its map back by two transposed convolutions, where mattes are resized.
  const bool is_family = outline.outputs[0].follows("Sigmoid") &&
                         outline.operators.count("ConvTranspose") == 2 && !outline.channels_last;
  return {.fits = true, .names = is_family && is_from_paddle(outline), .graph = is_family};
}

std::optional<InputSize> text_finder_size(const Outline& /*outline*/, const Region& region) {
  constexpr double least_short_side = 736, most_long_side = 2000, step = 32;
  const auto [x, y] = pixels_of(region);
  const auto [shorter, longer] =
      std::minmax({static_cast<double>(x.length), static_cast<double>(y.length)});
  const double scale = std::min(std::max(1.0, least_short_side / shorter), most_long_side / longer);
  const auto scaled = [&](Index side) {
    return static_cast<Index>(
        step * std::max(1.0, std::nearbyint(std::floor(static_cast<double>(side) * scale) / step)));
  };
  return InputSize{scaled(y.length), scaled(x.length)};
}

/// The network was trained on lines that were shrunk by their area over their perimeter. This
/// pushes each side out again, in whole cells and with round corners, as the Clipper library does.
Quad grown_back(const Quad& core) {
  const float width = distance(core[0], core[1]), height = distance(core[0], core[3]);
  const float reach = 1.6F * width * height / (2 * (width + height));
  const float step = 2 * std::acos(1 - std::min(0.25F / reach, 0.25F));
  const auto corner = [&](int i) {
    return Point{std::trunc(core[i % 4].x), std::trunc(core[i % 4].y)};
  };
  const auto outwards = [&](int i) {
    return std::atan2(corner(i).x - corner(i + 1).x, corner(i + 1).y - corner(i).y);
  };
  std::vector<Point> points;
  for (int i = 1; i <= 4; ++i) {
    const auto add = [&](float angle) {
      points.push_back({std::round(corner(i).x + reach * std::cos(angle)),
                        std::round(corner(i).y + reach * std::sin(angle))});
    };
    const float turn = std::remainder(outwards(i) - outwards(i - 1), 2 * std::numbers::pi_v<float>);
    for (int j = 0; j < std::max(1L, std::lround(turn / step)); ++j)
      add(outwards(i - 1) + static_cast<float>(j) * step);
    add(outwards(i));
  }
  return smallest_box_around(std::move(points));
}

Decoding decode_text_finder(HeadBuilder& builder) {
  const DenseMap map = DenseMap::of(builder.outline, 0).value();
  Value* probabilities = builder.outline.outputs[0].follows("Sigmoid")
                             ? map.value(builder)
                             : builder.sigmoid(map.value(builder));
  builder.drop_outputs();
  const auto read = [map, position = builder.give(probabilities),
                     threshold = *builder.options.threshold,
                     most = static_cast<std::size_t>(*builder.options.max_detections)](
                        const PictureResults& results, Result& result) {
    const Planes plane = map.planes(results, position);
    const auto [across, down] = pixels_of(results.region);
    for (std::vector<Point>& blob : blobs_above(plane, 0.3F)) {
      const Quad core = smallest_box_around(std::move(blob));
      if (shorter_side(core) < 3) continue;
      const float score = mean_inside(plane, core);
      if (!(score >= threshold)) continue;
      Quad corners = grown_back(core);
      if (shorter_side(corners) < 5) continue;
      for (Point& corner : corners) {
        const Point point =
            results.within_region(corner.x * results.size.width / map.cells.width,
                                  corner.y * results.size.height / map.cells.height);
        corner = {std::min<float>(std::nearbyint(point.x), across.start + across.length - 1),
                  std::min<float>(std::nearbyint(point.y), down.start + down.length - 1)};
      }
      if (shorter_side(corners) < 4) continue;
      result.boxes.push_back(bounds_of(corners));
      result.scores.push_back(score);
      result.classes.push_back(0);
      result.corners.push_back(corners);
    }
    const std::vector<std::size_t> order = reading_order(result.corners);
    result = rows_of(std::move(result), std::span(order).first(std::min(order.size(), most)));
  };
  return {read, {"text"}};
}

}  // namespace

extern const Head text_finder_head{.name = "db",
                                   .task = Task::ocr,
                                   .noun = "text finder",
                                   .match = match_text_finder,
                                   .decode = decode_text_finder,
                                   .conventions = text_conventions,
                                   .size = {736, 736},
                                   .size_for = text_finder_size,
                                   .threshold = 0.5F,
                                   .max_detections = 1000};

}  // namespace tercel
