// YOLOv8, v9 and 11, which have neither anchors nor an objectness.

#include <algorithm>
#include <numeric>

#include "vision/heads/grids.h"

namespace tercel {
namespace {

/// Each side's distance from the cell's centre is a distribution over this many cells.
constexpr Index distance_bins = 16;

// Decoded in the graph: [B, 4 + C, N]. Some exports transpose that, and then look like YOLOX's but
// for the softmax over the bins.
bool has_candidates_last(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  return !grids_holding(outline, shape[2], 1).empty() ||
         (shape[2] > shape[1] && grids_holding(outline, shape[1], 1).empty());
}

Match match_yolov8(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  if (shape.size() != 3) return {};
  const bool is_last = has_candidates_last(outline);
  const bool fills_grids = !grids_holding(outline, shape[is_last ? 2 : 1], 1).empty();
  const OutputOutline& output = outline.outputs[0];
  const bool is_alone = outline.outputs.size() == 1 && fills_grids;
  const bool has_more_than_classes = output.parts.size() > 2 && output.parts[0] == 4;
  return {.fits = shape[is_last ? 1 : 2] >= 5,
          .graph = is_alone && !is_last && outline.has("Softmax") && !has_more_than_classes &&
                   !output.follows("TopK"),
          .shapes = is_alone && is_last};
}

Candidates decode_yolov8(HeadBuilder& builder) {
  refuse_coarse_scores(builder.outline.outputs[0]);
  Value* rows = builder.output(0);
  if (has_candidates_last(builder.outline)) rows = builder.transpose(rows, {0, 2, 1});
  return {builder.columns(rows, 0, 4), builder.columns(rows, 4)};
}

// Raw: [B, 4 x 16 + C, rows, columns] for each grid.
Match match_yolov8_raw(const Outline& outline) {
  const std::vector<FeatureMap> maps = feature_maps(outline);
  if (maps.empty()) return {};
  const Index channels = maps[0].channels;
  const auto is_alike = [&](const FeatureMap& map) { return map.channels == channels; };
  const bool is_unlike_yolov3 = channels % 3 != 0 || channels == 4 * distance_bins + 80;
  const Shape& parts = outline.outputs[0].parts;
  const bool has_two_parts = parts.size() == 2 && parts[0] == 4 * distance_bins;
  const bool is_family =
      maps.size() >= 3 && (has_two_parts || (is_unlike_yolov3 && parts.size() < 3 &&
                                             outline.outputs[0].follows("Concat")));
  return {.fits = channels > 4 * distance_bins && std::ranges::all_of(maps, is_alike),
          .graph = is_family,
          .shapes = is_family};
}

Candidates decode_yolov8_raw(HeadBuilder& builder) {
  const std::vector<FeatureMap> maps = feature_maps(builder.outline);
  std::vector<CellGrid> grids;
  grids.reserve(maps.size());
  for (const FeatureMap& map : maps) grids.push_back({map.rows, map.columns});
  Value* rows = join_maps(builder, maps, grids);
  const Index batch = rows->shape()[0];
  const Index count = rows->shape()[1];

  std::vector<float> steps(distance_bins);
  std::iota(steps.begin(), steps.end(), 0);
  Value* bins = builder.columns(rows, 0, 4 * distance_bins);
  bins = builder.softmax(builder.reshape(bins, {batch, count, 4, distance_bins}));
  Value* distances = builder.sum(builder.multiply(bins, builder.constant({distance_bins}, steps)));
  distances = builder.reshape(distances, {batch, count, 4});

  const Cells cells = cells_of(builder, grids);
  const auto corner = [&](Index first, float direction) {
    Value* in_cells = builder.apply({UnaryKind::affine, direction, 0.5F},
                                    builder.columns(distances, first, first + 2));
    return builder.add(builder.multiply(in_cells, cells.sizes), cells.corners);
  };
  return {.boxes = builder.concat({corner(0, -1), corner(2, 1)}),
          .scores = builder.columns(rows, 4 * distance_bins),
          .centred = false,
          .logits = true};
}

}  // namespace

extern const Head yolov8_head{.name = "yolov8",
                              .match = match_yolov8,
                              .decode = selected<decode_yolov8>,
                              .conventions = ultralytics_conventions};

extern const Head yolov8_raw_head{.name = "yolov8-raw",
                                  .match = match_yolov8_raw,
                                  .decode = selected<decode_yolov8_raw>,
                                  .conventions = ultralytics_conventions};

}  // namespace tercel
