// YOLOv5 and v7.

#include <algorithm>
#include <utility>

#include "vision/heads/grids.h"

namespace tercel {
namespace {

// Decoded in the graph: [B, N, 5 + C]. Older exports give the raw maps too, after it.
Match match_yolov5(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  if (shape.size() != 3 || shape[2] < 6) return {};
  const auto is_raw_map = [](const OutputOutline& output) { return output.rank() == 5; };
  // YOLOv6 has one candidate for each cell, and ones in the place of the objectness.
  const OutputOutline& output = outline.outputs[0];
  const bool is_yolov6 = outline.outputs.size() == 1 && output.parts == Shape{4, 1, shape[2] - 5} &&
                         !grids_holding(outline, shape[1], 1).empty() && output.follows("Sub") &&
                         !output.follows("TopK");
  return {.fits = true,
          .graph = is_yolov6,
          .shapes = !grids_holding(outline, shape[1], 3).empty() &&
                    std::ranges::all_of(std::span(outline.outputs).subspan(1), is_raw_map)};
}

Candidates decode_yolov5(HeadBuilder& builder) {
  refuse_coarse_scores(builder.outline.outputs[0]);
  Candidates candidates = split_rows(builder, builder.own_output(0));
  // With one class, v7 (whose output has this name) leaves the class's score untrained.
  if (candidates.scores->shape()[2] == 1 && builder.outline.outputs[0].name == "output") {
    candidates.scores = std::exchange(candidates.objectness, nullptr);
  }
  return candidates;
}

// Raw: [B, 3, rows, columns, 5 + C] for each grid, or the convolutions' own outputs, which only
// their SiLU tells from YOLOv3's.
Match match_yolov5_raw(const Outline& outline) {
  const std::vector<FeatureMap> maps = feature_maps(outline);
  if (maps.size() < 2) return {.fits = has_anchor_maps(outline)};
  const OutputOutline& output = outline.outputs[maps[0].output];
  const bool has_anchors_first = output.rank() == 5 && maps[0].order[1] == 2;
  const bool uses_silu = outline.has("Sigmoid") && !outline.has("LeakyRelu") &&
                         !outline.has("Softplus") && maps[0].channels % 3 == 0 &&
                         maps[0].channels == maps[1].channels;
  return {.fits = has_anchor_maps(outline),
          .graph = maps[0].rows != maps[1].rows && !output.follows("Sigmoid") &&
                   (has_anchors_first || uses_silu)};
}

Candidates decode_yolov5_raw(HeadBuilder& builder) {
  return decode_anchors(builder,
                        {.anchors = yolov3_anchors, .scale_xy = "2", .squares_sizes = true});
}

// v7 end to end, for ONNX Runtime: [K, 7] rows of image, corners, class and score.
Match match_yolov7_nms(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  return {.fits = outline.outputs.size() == 1 && !shape.empty() && shape.size() <= 2 &&
                  (shape.back() == 7 || shape.back() < 0),
          .graph = outline.has("NonMaxSuppression")};
}

std::vector<Candidate> read_yolov7_nms(const Outline& /*outline*/, const PictureResults& results) {
  const Tensor& output = results.output(0);
  if (output.rank() != 2 || output.shape()[1] != 7) {
    fail("expected rows of 7 numbers from the model, got {}", to_string(output.shape()));
  }
  const auto rows = output.to_vector<float>();
  std::vector<Candidate> candidates;
  for (std::size_t first = 0; first < rows.size(); first += 7) {
    const float* row = &rows[first];
    if (row[0] != static_cast<float>(results.index)) continue;
    candidates.push_back({{row[1], row[2], row[3], row[4]}, row[6], class_from(row[5])});
  }
  return candidates;
}

}  // namespace

extern const Head yolov5_head{.name = "yolov5",
                              .match = match_yolov5,
                              .decode = selected<decode_yolov5>,
                              .conventions = ultralytics_conventions};

extern const Head yolov5_raw_head{.name = "yolov5-raw",
                                  .match = match_yolov5_raw,
                                  .decode = selected<decode_yolov5_raw>,
                                  .conventions = ultralytics_conventions};

extern const Head yolov7_nms_head{.name = "yolov7-nms",
                                  .match = match_yolov7_nms,
                                  .decode = finished<read_yolov7_nms>,
                                  .conventions = ultralytics_conventions};

}  // namespace tercel
