// YOLOv2 and its tiny version: Darknet's [region] layer. One grid, anchors measured in cells, and a
// softmax over the classes.

#include <algorithm>

#include "vision/heads/grids.h"

namespace tercel {
namespace {

Match match_yolov2(const Outline& outline) {
  const std::vector<FeatureMap> maps = feature_maps(outline);
  if (maps.size() != 1) return {};
  const OutputOutline& output = outline.outputs[0];
  const bool is_raw = !output.follows("Sigmoid") && !output.follows("Softmax");
  const Index channels = maps[0].channels;
  const bool is_voc_or_coco = channels == 5 * (5 + 20) || channels == 5 * (5 + 80);
  const bool has_five_anchors = channels % 5 == 0 && channels >= 5 * 6;
  const bool is_coarsest = maps[0].rows == outline.height / 32;
  return {.fits = channels >= 6,
          .shapes = is_raw && (is_voc_or_coco || (has_five_anchors && is_coarsest))};
}

const char* usual_yolov2_anchors(const Outline& outline) {
  if (feature_maps(outline)[0].channels == 5 * (5 + 80)) {
    return "0.57273,0.677385,1.87446,2.06253,3.33843,5.47434,7.88282,3.52778,9.77052,9.16828";
  }
  const bool is_tiny = outline.operators.count("Conv") < 20;  // It has 9, and the full one 23.
  return is_tiny ? "1.08,1.19,3.42,4.41,6.63,11.38,9.42,5.11,16.62,10.52"
                 : "1.3221,1.73145,3.19275,4.00944,5.05587,8.09892,9.47112,4.84053,11.2364,10.0071";
}

Candidates decode_yolov2(HeadBuilder& builder) {
  const bool is_activated = builder.outline.outputs[0].follows("Region_TRT");
  Candidates candidates = decode_anchors(builder, {.anchors = usual_yolov2_anchors(builder.outline),
                                                   .anchors_in_cells = true,
                                                   .is_activated = is_activated});
  if (is_activated) return candidates;
  candidates.objectness = builder.sigmoid(candidates.objectness);
  candidates.scores = builder.softmax(candidates.scores);
  candidates.logits = false;
  return candidates;
}

/// The ONNX zoo's export, `image` to `grid`, scales the pixels itself.
Conventions yolov2_conventions(const Outline& outline) {
  const Value& input = *outline.model->graph.inputs()[outline.picture_input];
  const bool scales = std::ranges::any_of(input.readers, [](const Node* reader) {
    const std::string& kind = reader->source.op_type;
    return kind == "Mul" || kind == "Div" || kind == "ImageScaler";
  });
  const bool is_from_zoo = input.name == "image" && outline.outputs[0].name == "grid";
  return scales || is_from_zoo ? Conventions{.std = "1"} : darknet_conventions;
}

}  // namespace

extern const Head yolov2_head{.name = "yolov2",
                              .match = match_yolov2,
                              .decode = selected<decode_yolov2>,
                              .adapt = yolov2_conventions};

}  // namespace tercel
