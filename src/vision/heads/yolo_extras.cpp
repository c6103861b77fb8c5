// YOLO's models for masks, poses and turned boxes, from v5 to 26. Each candidate has a few more
// numbers after its classes, whether its row is plain or finished.

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "vision/heads/grids.h"
#include "vision/heads/masks.h"
#include "vision/quads.h"

namespace tercel {
namespace {

/// To the byte, since a quantised model moves its keypoints for less.
constexpr Conventions resized_by_opencv{.fit = "letterbox", .resample = "opencv"};

/// The output with a row for each candidate.
struct YoloRows {
  std::size_t output = 0;
  Index width = 0;
  bool is_finished = false;     ///< A box, a score and a class, of those that the graph has kept.
  bool are_columns = false;     ///< [B, width, N]
  bool has_objectness = false;  ///< As up to v7.
  bool fills_grids = false;

  static std::optional<YoloRows> of(const Outline& outline) {
    const auto found = std::ranges::find(outline.outputs, 3, &OutputOutline::rank);
    if (found == outline.outputs.end() || !is_float(found->dtype)) return std::nullopt;
    const Shape& shape = found->shape;
    const auto fills = [&](Index axis, Index anchors) {
      return !grids_holding(outline, shape[axis], anchors).empty();
    };
    YoloRows rows{static_cast<std::size_t>(found - outline.outputs.begin()), shape[2]};
    const bool selects = found->follows("TopK") || outline.has("NonMaxSuppression");
    if (selects || (shape[1] == 300 && !fills(2, 1))) {
      rows.is_finished = true;
    } else if (fills(2, 1) || (shape[2] > shape[1] && !fills(1, 1) && !fills(1, 3))) {
      rows = {.output = rows.output,
              .width = shape[1],
              .are_columns = true,
              .fills_grids = fills(2, 1)};
    } else {
      rows.has_objectness = fills(1, 3);
      rows.fills_grids = fills(1, 1) || fills(1, 3);
    }
    return rows;
  }

  /// The columns ahead of the extras, with one class.
  Index least_leading() const { return is_finished || has_objectness ? 6 : 5; }

  bool has_room_for(Index extras) const {
    return extras > 0 && (is_finished ? width == 6 + extras : width >= least_leading() + extras);
  }
};

struct BoxesWithExtras {
  Boxes boxes;
  BoxRows extras;
  Value* in_graph = nullptr;  ///< The same extras, unless their number depends on data.
};

enum class Extras : std::uint8_t { keypoints, mask_weights, angle };

/// Finished rows hold corners, except that a turned box's hold its centre and size.
BoxesWithExtras decode_with_extras(HeadBuilder& builder, const YoloRows& rows, Index extras,
                                   Extras kind = Extras::keypoints) {
  const bool is_turned = kind == Extras::angle;
  refuse_coarse_scores(builder.outline.outputs[rows.output]);
  if (rows.is_finished) {
    const auto read = [=](const PictureResults& results) {
      return read_box_rows(results.floats(rows.output), rows.width, is_turned);
    };
    Value* in_graph = builder.has_fixed_shape(rows.output)
                          ? builder.columns(builder.own_output(rows.output), 6)
                          : nullptr;
    return {{.read = read}, {rows.output, rows.width, 6}, in_graph};
  }
  Value* table = builder.own_output(rows.output);
  if (rows.are_columns) table = builder.transpose(table, {0, 2, 1});
  Value* leading = builder.columns(table, 0, rows.width - extras);
  Candidates candidates =
      rows.has_objectness ? split_rows(builder, leading)
                          : Candidates{builder.columns(leading, 0, 4), builder.columns(leading, 4)};
  if (is_turned) {
    // A turned box is suppressed afterwards, and each has about a dozen candidates.
    candidates.overlap = false;
    candidates.least_kept = std::max(4096, 16 * *builder.options.max_detections);
  }
  const Boxes boxes = select_boxes(builder, candidates);
  Value* kept = rows_of_kept(builder, boxes, builder.columns(table, rows.width - extras));
  if (kind == Extras::mask_weights && rows.has_objectness) {
    // YOLOv5 scales all that follows the objectness by it, which softens its masks' probabilities.
    kept = builder.times(kept, rows_of_kept(builder, boxes, builder.columns(table, 4, 5)));
  }
  return {boxes, {builder.give(kept), extras}, kept};
}

// Masks: weights for the prototypes in a second output, [B, 32, H/4, W/4].
std::optional<FeatureMap> prototypes_of(const Outline& outline) {
  const auto found = std::ranges::find(outline.outputs, 4, &OutputOutline::rank);
  if (found == outline.outputs.end() || !is_float(found->dtype)) return std::nullopt;
  return as_feature_map(outline, found - outline.outputs.begin());
}

Match match_yolo_seg(const Outline& outline) {
  const auto rows = YoloRows::of(outline);
  const auto prototypes = prototypes_of(outline);
  if (!rows || !prototypes || !rows->has_room_for(prototypes->channels)) return {};
  return {.fits = true,
          .graph = rows->is_finished || rows->fills_grids,
          .shapes = rows->is_finished || rows->fills_grids};
}

Decoding decode_yolo_seg(HeadBuilder& builder) {
  const FeatureMap map = prototypes_of(builder.outline).value();
  const YoloRows rows = YoloRows::of(builder.outline).value();
  const auto [boxes, weights, in_graph] =
      decode_with_extras(builder, rows, map.channels, Extras::mask_weights);
  const Blended blended = rows.has_objectness ? Blended::probabilities : Blended::logits;
  Value* prototypes =
      builder.transpose(builder.output(map.output), {0, map.order[3], map.order[1], map.order[2]});
  return report_boxes(builder, boxes,
                      add_mixed_masks(builder, weights, in_graph, prototypes, blended));
}

// Poses: x, y and perhaps a score for each keypoint.
struct KeypointShape {
  Index count = 0;
  Index width = 3;
  bool is_in_graph = false;
};

KeypointShape keypoint_shape(const Outline& outline, const YoloRows& rows) {
  const OutputOutline& output = outline.outputs[rows.output];
  const std::vector<Index> stated = parse_numbers<Index>(outline.says("kpt_shape"));
  if (stated.size() == 2 && (stated[1] == 2 || stated[1] == 3))
    return {std::clamp<Index>(stated[0], 0, rows.width), stated[1]};
  const bool has_parts =
      output.parts.size() >= 3 && output.parts[0] == 4 && output.parts.back() > 1;
  const Index extras = rows.is_finished ? rows.width - 6 : has_parts ? output.parts.back() : 3 * 17;
  // The graph decodes them as [B, K, 2 or 3, N].
  for (const Shape& shape : output.tail_shapes) {
    if (shape.size() == 4 && (shape[2] == 2 || shape[2] == 3) && shape[1] * shape[2] == extras)
      return {shape[1], shape[2], true};
  }
  const Index width = extras % 3 == 0 ? 3 : 2;
  if (extras % width != 0) return {};
  const bool is_chosen = rows.is_finished && output.parts != Shape{4, rows.width - 4} &&
                         (output.follows("TopK") || outline.has("NonMaxSuppression"));
  return {extras / width, width,
          is_chosen || (has_parts && (rows.are_columns || extras == 3 * 17))};
}

Match match_yolo_pose(const Outline& outline) {
  const auto rows = YoloRows::of(outline);
  if (!rows) return {};
  const KeypointShape shape = keypoint_shape(outline, *rows);
  const bool is_alone =
      outline.outputs.size() == 1 && !outline.has("GridSample") && !outline.has("RoiAlign");
  const bool is_family = is_alone && shape.is_in_graph && (rows->is_finished || rows->fills_grids);
  // Without the graph's word, one class and COCO's keypoints are as likely as 52 classes.
  const bool is_coco = is_alone && rows->width == rows->least_leading() + 3 * 17 &&
                       outline.outputs[0].parts.size() != 2 &&
                       (rows->is_finished || rows->fills_grids);
  return {.fits = rows->has_room_for(shape.count * shape.width),
          .metadata = !outline.says("kpt_shape").empty(),
          .graph = is_family,
          .shapes = is_family || is_coco};
}

Decoding decode_yolo_pose(HeadBuilder& builder) {
  const YoloRows rows = YoloRows::of(builder.outline).value();
  const KeypointShape shape = keypoint_shape(builder.outline, rows);
  const BoxesWithExtras found = decode_with_extras(builder, rows, shape.count * shape.width);
  return report_boxes(builder, found.boxes, add_keypoints(found.extras, shape.width),
                      labels_for_keypoints(shape.count));
}

// Turned boxes: an angle.
Match match_yolo_obb(const Outline& outline) {
  const auto rows = YoloRows::of(outline);
  if (!rows || outline.outputs.size() != 1 || rows->has_objectness) return {};
  const bool turns = rows->is_finished ? outline.has("Cos") && !outline.has("GridSample")
                                       : outline.outputs[0].follows("Cos");
  return {.fits = rows->has_room_for(1), .graph = turns, .shapes = turns};
}

Quad corners_of_turned(const Candidate& candidate, float angle) {
  const auto [x1, y1, x2, y2] = candidate.box;
  return turned_box({(x1 + x2) / 2, (y1 + y2) / 2}, x2 - x1, y2 - y1, angle);
}

/// As in Ultralytics, a box falls to any better one of its class, even one that fell itself.
std::vector<Candidate> suppress_turned(const std::vector<Candidate>& best_first,
                                       const std::vector<Gaussian>& shapes, float iou) {
  std::vector<Candidate> kept;
  for (std::size_t i = 0; i < best_first.size(); ++i) {
    std::size_t rival = 0;
    while (rival < i && (best_first[rival].class_id != best_first[i].class_id ||
                         shapes[rival].overlap(shapes[i]) <= iou))
      ++rival;
    if (rival == i) kept.push_back(best_first[i]);
  }
  return kept;
}

Decoding decode_yolo_obb(HeadBuilder& builder) {
  const YoloRows rows = YoloRows::of(builder.outline).value();
  BoxesWithExtras found = decode_with_extras(builder, rows, 1, Extras::angle);
  const BoxRows& angles = found.extras;
  if (!rows.is_finished) {
    found.boxes.read = [read = found.boxes.read, angles,
                        iou = *builder.options.iou](const PictureResults& results) {
      const std::vector<Candidate> candidates = read(results);
      std::vector<Gaussian> shapes;
      shapes.reserve(candidates.size());
      for (const Candidate& it : candidates)
        shapes.emplace_back(corners_of_turned(it, angles.of(results, it)[0]));
      return suppress_turned(candidates, shapes, iou);
    };
  }
  const auto add_corners = [angles](const PictureResults& results, const Candidate& candidate,
                                    Box& box, Result& result) {
    Quad& corners =
        result.corners.emplace_back(corners_of_turned(candidate, angles.of(results, candidate)[0]));
    for (Point& corner : corners) corner = results.onto_picture(corner.x, corner.y);
    box = bounds_of(corners);
    return true;
  };
  const Labels dota{"plane",
                    "ship",
                    "storage tank",
                    "baseball diamond",
                    "tennis court",
                    "basketball court",
                    "ground track field",
                    "harbor",
                    "bridge",
                    "large vehicle",
                    "small vehicle",
                    "helicopter",
                    "roundabout",
                    "soccer ball field",
                    "swimming pool"};
  return report_boxes(builder, found.boxes, add_corners, {dota, "DOTA"});
}

// DeepStream-Yolo-Seg cuts each mask to its box in the graph. It gives [B, n, 6 + h w], or boxes,
// scores, classes and [B, n, h, w].
std::optional<InputSize> box_mask_size(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  if (outputs.size() == 4 && outputs[0].rank() == 3 && outputs[0].shape[2] == 4 &&
      outputs[3].rank() == 4 && std::min(outputs[3].shape[2], outputs[3].shape[3]) > 0) {
    return InputSize{outputs[3].shape[2], outputs[3].shape[3]};
  }
  if (outputs.size() != 1 || outputs[0].rank() != 3 || outputs[0].shape[2] < 6 + 8 * 8)
    return std::nullopt;
  const Index cells = outputs[0].shape[2] - 6;
  const InputSize quarter{outline.height / 4, outline.width / 4};
  const auto side = static_cast<Index>(std::sqrt(cells));
  if (cells == quarter.height * quarter.width) return quarter;
  return side * side == cells ? std::optional(InputSize{side, side}) : std::nullopt;
}

Match match_box_masks(const Outline& outline) {
  const bool aligns =
      outline.has("RoiAlign") || outline.has("ROIAlignX_TRT") || outline.has("ROIAlign_TRT");
  return {.fits = box_mask_size(outline).has_value(),
          .graph = aligns,
          .shapes = aligns || outline.outputs.size() == 4};
}

Decoding decode_box_masks(HeadBuilder& builder) {
  const InputSize cells = box_mask_size(builder.outline).value();
  const Index area = cells.height * cells.width;
  const bool is_one = builder.outline.outputs.size() == 1;
  const auto read = [=](const PictureResults& results) {
    return is_one ? read_box_rows(results.floats(0), 6 + area)
                  : read_box_lists(results.floats(0), results.floats(1), results.floats(2));
  };
  const float level = builder.settings.get_quietly("pixel_threshold", "0.5", parse_number<float>);
  return report_boxes(
      builder, {.read = read},
      add_box_masks(is_one ? BoxRows{0, 6 + area, 6} : BoxRows{3, area}, cells, level));
}

}  // namespace

extern const Head yolo_seg_head{.name = "yolo-seg",
                                .task = Task::instance_segment,
                                .match = match_yolo_seg,
                                .decode = decode_yolo_seg,
                                .conventions = resized_by_opencv};

extern const Head yolo_pose_head{.name = "yolo-pose",
                                 .task = Task::pose,
                                 .match = match_yolo_pose,
                                 .decode = decode_yolo_pose,
                                 .conventions = resized_by_opencv};

extern const Head yolo_obb_head{.name = "yolo-obb",
                                .task = Task::obb,
                                .match = match_yolo_obb,
                                .decode = decode_yolo_obb,
                                .conventions = resized_by_opencv,
                                .size = {1024, 1024},
                                .max_detections = 300};

extern const Head box_masks_head{.name = "box-masks",
                                 .task = Task::instance_segment,
                                 .match = match_box_masks,
                                 .decode = decode_box_masks,
                                 .conventions = resized_by_opencv};

}  // namespace tercel
