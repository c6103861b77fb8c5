// torchvision's R-CNNs, RetinaNet, FCOS and SSD. They scale and normalise the picture themselves,
// and give lists of boxes, labels and scores for it, with masks or keypoints after them.

#include <algorithm>
#include <cmath>

#include "vision/heads/masks.h"

namespace tercel {
namespace {

/// The R-CNNs have their labels second, and the others their scores.
std::size_t torchvision_labels(const Outline& outline) {
  return is_float(outline.outputs[1].dtype) ? 2 : 1;
}

template <std::size_t Outputs>
Match match_torchvision(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  if (outputs.size() != Outputs || outline.model->inputs.size() != 1) return {};
  const bool has_lists = is_float(outputs[0].dtype) && outputs[0].rank() <= 2 &&
                         outputs[1].rank() == 1 && outputs[2].rank() == 1;
  return {.fits = has_lists && is_float(outputs[1].dtype) != is_float(outputs[2].dtype),
          .graph = outline.has("NonMaxSuppression"),
          .shapes = true};
}

/// By the layer ahead of an R-CNN's softmax. Zero for the others.
Index torchvision_classes(const Outline& outline) {
  for (const Node& node : outline.model->graph.nodes()) {
    const Node* layer =
        node.is_one_of("Softmax") && node.input(0) != nullptr ? node.input(0)->producer : nullptr;
    const Value* bias = layer != nullptr && layer->is_one_of("Gemm") ? layer->input(2) : nullptr;
    if (bias != nullptr && bias->constant) return bias->constant.size();
  }
  return 0;
}

/// Classes keep torchvision's numbers, in which 0 is the background.
Decoding report_torchvision(HeadBuilder& builder, AddDetails details, UsualLabels usual = {}) {
  const auto read = [labels = torchvision_labels(builder.outline)](const PictureResults& results) {
    return read_box_lists(results.floats(0), results.floats(3 - labels), results.floats(labels));
  };
  Settings unheard(builder.outline.model->metadata);
  if (usual.names.empty()) usual = {built_in_labels(91, unheard), "COCO"};
  return report_boxes(builder, {.read = read, .classes = torchvision_classes(builder.outline)},
                      std::move(details), usual);
}

Decoding decode_torchvision(HeadBuilder& builder) { return report_torchvision(builder, {}); }

/// Probabilities, [n, 1, H, W].
Decoding decode_mask_rcnn(HeadBuilder& builder) {
  return report_torchvision(builder, [](const PictureResults& results, const Candidate& candidate,
                                        Box& box, Result& result) {
    const Shape& shape = results.output(3).shape();
    if (shape.size() < 3 || results.output(3).size() == 0)
      fail("expected a mask for each box, got {}", to_string(shape));
    const InputSize cells{shape[shape.size() - 2], shape.back()};
    return add_picture_masks({3, cells.height * cells.width}, cells, 0.5F)(results, candidate, box,
                                                                           result);
  });
}

/// x, y and a one, [n, K, 3], and then their logits, [n, K].
Decoding decode_keypoint_rcnn(HeadBuilder& builder) {
  const auto add_scored = [](const PictureResults& results, const Candidate& candidate, Box& box,
                             Result& result) {
    const Shape& shape = results.output(3).shape();
    if (shape.size() != 3 || shape[2] != 3)
      fail("expected keypoints for each box, got {}", to_string(shape));
    add_keypoints({3, 3 * shape[1]}, 3)(results, candidate, box, result);
    const std::span<const float> logits = BoxRows{4, shape[1]}.of(results, candidate);
    for (Index i = 0; i < shape[1]; ++i)
      result.keypoints.back()[i].score = 1 / (1 + std::exp(-logits[i]));
    return true;
  };
  return report_torchvision(builder, add_scored, {Labels{"background", "person"}});
}

/// Its own, unless that is more than the graph would keep of it.
std::optional<InputSize> torchvision_size(const Outline& /*outline*/, const Region& region) {
  constexpr double longest = 1333;
  const auto [x, y] = pixels_of(region);
  const double scale = std::min(1.0, longest / static_cast<double>(std::max(x.length, y.length)));
  const auto scaled = [&](Index side) {
    return std::max<Index>(32, std::llround(static_cast<double>(side) * scale));
  };
  return InputSize{scaled(y.length), scaled(x.length)};
}

}  // namespace

extern const Head torchvision_head{.name = "torchvision",
                                   .match = match_torchvision<3>,
                                   .decode = decode_torchvision,
                                   .size_for = torchvision_size,
                                   .threshold = 0.5F,
                                   .mixes_pictures = always};

extern const Head mask_rcnn_head{.name = "mask-rcnn",
                                 .task = Task::instance_segment,
                                 .match = match_torchvision<4>,
                                 .decode = decode_mask_rcnn,
                                 .size_for = torchvision_size,
                                 .threshold = 0.5F,
                                 .mixes_pictures = always};

extern const Head keypoint_rcnn_head{.name = "keypoint-rcnn",
                                     .task = Task::pose,
                                     .match = match_torchvision<5>,
                                     .decode = decode_keypoint_rcnn,
                                     .size_for = torchvision_size,
                                     .threshold = 0.5F,
                                     .mixes_pictures = always};

}  // namespace tercel
