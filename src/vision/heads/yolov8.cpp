// YOLOv8, v9 and 11, which have neither anchors nor an objectness.

#include <algorithm>

#include "base/strings.h"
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
  Value* rows = builder.own_output(0);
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

/// `rows` are the maps, joined. YOLO26 gives its distances as they are.
Candidates raw_candidates(HeadBuilder& builder, Value* rows, const Cells& cells, Index box_channels,
                          Index extras) {
  Value* distances = builder.columns(rows, 0, box_channels);
  if (box_channels > 4) distances = mean_of_bins(builder, distances);
  return {.boxes = cells.boxes_around(builder, distances, 0.5F),
          .scores = builder.columns(rows, box_channels, rows->shape()[2] - extras),
          .centred = false,
          .logits = true};
}

Candidates decode_yolov8_raw(HeadBuilder& builder) {
  const std::vector<FeatureMap> maps = feature_maps(builder.outline);
  const std::vector<CellGrid> grids = grids_of(maps);
  return raw_candidates(builder, join_maps(builder, maps, grids), cells_of(builder, grids),
                        4 * distance_bins, 0);
}

// Raw poses: the same, with x, y and a logit for each keypoint after the classes.
struct RawPose {
  Index box_channels = 4 * distance_bins;
  Index keypoints = 17;

  explicit RawPose(const Outline& outline, Index channels) {
    const Shape& parts = outline.outputs[0].parts;
    const std::vector<Index> stated = parse_numbers<Index>(outline.says("kpt_shape"));
    if (parts.size() == 3) keypoints = parts[2] / 3;
    if (stated.size() == 2) keypoints = stated[1] == 3 ? std::min(stated[0], channels) : 0;
    if (parts.size() == 3 ? parts[0] == 4 : channels <= box_channels + 3 * keypoints)
      box_channels = 4;
  }
};

Match match_yolov8_pose_raw(const Outline& outline) {
  const std::vector<FeatureMap> maps = feature_maps(outline);
  if (maps.size() < 2) return {};
  const Index channels = maps[0].channels;
  const RawPose pose(outline, channels);
  const Shape& parts = outline.outputs[0].parts;
  const auto is_alike = [&](const FeatureMap& map) { return map.channels == channels; };
  const bool has_three_parts =
      parts.size() == 3 && parts[0] == pose.box_channels && parts[2] % 3 == 0 &&
      (parts[0] > 4 || parts[2] == 3 * 17);  // YOLOX's are 4, 1 and its classes.
  return {
      .fits = pose.keypoints > 0 && channels > pose.box_channels + 3 * pose.keypoints &&
              std::ranges::all_of(maps, is_alike),
      .graph = has_three_parts,
      .shapes = has_three_parts || (parts.empty() && channels == pose.box_channels + 1 + 3 * 17)};
}

Decoding decode_yolov8_pose_raw(HeadBuilder& builder) {
  const std::vector<FeatureMap> maps = feature_maps(builder.outline);
  const std::vector<CellGrid> grids = grids_of(maps);
  const RawPose pose(builder.outline, maps[0].channels);
  const Cells cells = cells_of(builder, grids);
  Value* rows = join_maps(builder, maps, grids);
  const Boxes boxes = select_boxes(
      builder, raw_candidates(builder, rows, cells, pose.box_channels, 3 * pose.keypoints));

  Value* raw = builder.split_axis(builder.columns(rows, maps[0].channels - 3 * pose.keypoints), 2,
                                  {pose.keypoints, 3});
  Value* in_cells = builder.merge_axes(builder.columns(raw, 0, 2), 2, 4);
  in_cells =
      pose.box_channels == 4 ? builder.affine(in_cells, 1, 0.5F) : builder.affine(in_cells, 2);
  Value* points = builder.split_axis(cells.points(builder, in_cells), 2, {pose.keypoints, 2});
  Value* keypoints = builder.merge_axes(
      builder.concat({points, builder.sigmoid(builder.columns(raw, 2))}, -1), 2, 4);
  return report_boxes(builder, boxes, add_keypoints(BoxRows::give(builder, boxes, keypoints), 3),
                      labels_for_keypoints(pose.keypoints));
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

extern const Head yolov8_pose_raw_head{.name = "yolov8-pose-raw",
                                       .task = Task::pose,
                                       .match = match_yolov8_pose_raw,
                                       .decode = decode_yolov8_pose_raw,
                                       .conventions = ultralytics_conventions};

}  // namespace tercel
