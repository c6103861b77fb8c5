// YOLOv3 and v4: Darknet's [yolo] layers, and the ways in which converters export them.

#include <algorithm>
#include <utility>

#include "vision/heads/grids.h"

namespace tercel {
namespace {

constexpr const char* yolov4_anchors =
    "12,16,19,36,40,28/36,75,76,55,72,146/142,110,192,243,459,401";

/// Whether the outputs are two or three maps with three anchors each.
bool has_darknet_maps(const Outline& outline) {
  const std::vector<FeatureMap> maps = feature_maps(outline);
  const auto is_usual = [&](const FeatureMap& map) {
    return map.channels == maps[0].channels && map.channels % 3 == 0 && map.channels >= 3 * 6;
  };
  const bool doubles = std::ranges::adjacent_find(maps, {}, &FeatureMap::rows) == maps.end();
  return maps.size() >= 2 && doubles && std::ranges::all_of(maps, is_usual);
}

Match match_yolov3(const Outline& outline) {
  return {.fits = has_anchor_maps(outline),
          .shapes = has_darknet_maps(outline) && !outline.outputs[0].follows("Sigmoid")};
}

Candidates decode_yolov3(HeadBuilder& builder) {
  const Outline& outline = builder.outline;
  if (outline.outputs.size() == 2) {
    // Only v4's tiny version halves its channels on the way.
    if (outline.has("Slice") || outline.has("Split")) {
      return decode_anchors(builder, {"23,27,37,58,81,82/81,82,135,169,344,319", "1.05"});
    }
    return decode_anchors(builder, {"10,14,23,27,37,58/81,82,135,169,344,319"});
  }
  if (outline.has("Softplus") || outline.has("Mish")) {
    return decode_anchors(builder, {yolov4_anchors, "1.2/1.1/1.05"});
  }
  return decode_anchors(builder, {yolov3_anchors});
}

Conventions yolov3_conventions(const Outline& outline) {
  const bool is_from_keras = outline.channels_last || outline.model->producer == "tf2onnx";
  return is_from_keras ? keras_conventions : darknet_conventions;
}

// With new_coords=1 the last convolutions end in the sigmoid.
Match match_scaled_yolov4(const Outline& outline) {
  const OutputOutline& output = outline.outputs[0];
  return {
      .fits = has_anchor_maps(outline),
      .graph = has_darknet_maps(outline) && output.follows("Sigmoid") && !output.follows("Concat")};
}

Candidates decode_scaled_yolov4(HeadBuilder& builder) {
  return decode_anchors(
      builder,
      {.anchors = yolov4_anchors, .scale_xy = "2", .squares_sizes = true, .is_activated = true});
}

// TensorFlow exports that decode in the graph: [B, rows, columns, anchors, 5 + C] for each grid.
Match match_yolov3_decoded(const Outline& outline) {
  const auto is_like_first = [&](const OutputOutline& output) {
    return output.rank() == 5 && output.shape[4] >= 6 &&
           output.shape[4] == outline.outputs[0].shape[4];
  };
  const bool is_decoded = outline.outputs[0].follows("Exp");
  return {.fits = std::ranges::all_of(outline.outputs, is_like_first),
          .graph = is_decoded,
          .shapes = is_decoded};
}

Candidates decode_yolov3_decoded(HeadBuilder& builder) {
  std::vector<Value*> parts;
  for (std::size_t i = 0; i < builder.outline.outputs.size(); ++i) {
    const Shape& shape = builder.output(i)->shape();
    parts.push_back(
        builder.reshape(builder.output(i), {shape[0], shape[1] * shape[2] * shape[3], shape[4]}));
  }
  return split_rows(builder, builder.concat(parts, 1));
}

// The ONNX zoo's export: boxes [B, N, 4] with y first, scores [B, C, N], and rows of image, class
// and box for those that NonMaxSuppression kept.
Match match_yolov3_nms(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  return {.fits = outputs.size() == 3 && outputs[0].rank() == 3 && outputs[1].rank() == 3 &&
                  is_float(outputs[1].dtype) && !is_float(outputs[2].dtype),
          .graph = outline.has("NonMaxSuppression") && outline.model->inputs.size() == 2};
}

/// It is told the network's own height and width, so that its boxes come in those pixels.
constexpr std::array keras_inputs{
    OtherInput{"image_shape",
               [](const Declaration& /*input*/, InputSize size) {
                 return Tensor::from<Index>({1, 2}, {size.height, size.width});
               },
               [](const Declaration& input) { return is_pair(input) && is_float(input.dtype); }}};

std::vector<Candidate> read_yolov3_nms(const Outline& /*outline*/, const PictureResults& results) {
  const std::span<const float> boxes = results.floats(0);
  const std::span<const float> scores = results.floats(1);
  const auto kept = results.output(2).to_vector<std::size_t>();
  const std::size_t count = boxes.size() / 4;
  std::vector<Candidate> candidates;
  for (std::size_t row = 0; row + 3 <= kept.size(); row += 3) {
    const std::size_t class_id = kept[row + 1];
    const std::size_t box = kept[row + 2];
    if (std::cmp_not_equal(kept[row], results.index) || box >= count) continue;
    if (class_id >= scores.size() / count) continue;
    const float* yx = &boxes[4 * box];
    candidates.push_back(
        {{yx[1], yx[0], yx[3], yx[2]}, scores[class_id * count + box], static_cast<int>(class_id)});
  }
  return candidates;
}

}  // namespace

extern const Head yolov3_head{.name = "yolov3",
                              .match = match_yolov3,
                              .decode = selected<decode_yolov3>,
                              .adapt = yolov3_conventions};

extern const Head scaled_yolov4_head{.name = "scaled-yolov4",
                                     .match = match_scaled_yolov4,
                                     .decode = selected<decode_scaled_yolov4>,
                                     .conventions = darknet_conventions};

extern const Head yolov3_decoded_head{.name = "yolov3-decoded",
                                      .match = match_yolov3_decoded,
                                      .decode = selected<decode_yolov3_decoded>,
                                      .conventions = keras_conventions};

extern const Head yolov3_nms_head{.name = "yolov3-nms",
                                  .match = match_yolov3_nms,
                                  .decode = finished<read_yolov3_nms>,
                                  .conventions = keras_conventions,
                                  .other_inputs = keras_inputs};

}  // namespace tercel
