// DETR and its kin: a few hundred queries, each with a centre and size in 0..1, and no suppression.

#include <algorithm>

#include "base/strings.h"
#include "vision/heads/boxes.h"
#include "vision/heads/masks.h"
#include "vision/heads/pairs.h"

namespace tercel {
namespace {

constexpr Index most_queries = 1000;
constexpr Index rt_detr_queries = 300;

/// The classes of outputs that are a box and logits for each query, or 0.
Index query_classes(const Outline& outline) {
  const auto pair = ScoresAndBoxes::of(outline);
  return pair ? outline.outputs[pair->scores].shape[2] : 0;
}

/// Whether a few queries have logits, unlike the many anchors of an SSD or a YOLO.
bool has_queries(const Outline& outline) {
  const auto pair = ScoresAndBoxes::of(outline);
  if (!pair) return false;
  const OutputOutline& logits = outline.outputs[pair->scores];
  return logits.shape[1] <= most_queries && !logits.follows("Softmax") && logits.last != "Sigmoid";
}

Match match_detr(const Outline& outline) {
  return {.fits = query_classes(outline) >= 2,
          .metadata = is_listed(outline.says("tercel.model_type"), "detr yolos table-transformer"),
          .shapes = has_queries(outline) && outline.outputs[0].shape[1] != rt_detr_queries};
}

/// The last class stands for no object.
Candidates decode_detr(HeadBuilder& builder) {
  const auto [logits, boxes] = ScoresAndBoxes::of(builder.outline).value();
  Value* probabilities = builder.softmax(builder.output(logits));
  return {.boxes = builder.in_pixels(builder.output(boxes)),
          .scores = builder.columns(probabilities, 0, probabilities->shape()[2] - 1),
          .overlap = false};
}

/// Transformers' exports, whose input has this name, see pictures that Pillow has resized.
Conventions as_exported(const Outline& outline, Conventions conventions) {
  if (outline.picture_name() == "pixel_values") conventions.resample = "pil-bilinear";
  return conventions;
}

Conventions detr_conventions(const Outline& outline) {
  return as_exported(outline, stretched_imagenet);
}

/// Deformable and Conditional DETR decode as RT-DETR does, but have DETR's mask and statistics.
Conventions rt_detr_conventions(const Outline& outline) {
  return as_exported(outline,
                     outline.model->inputs.size() > 1 ? stretched_imagenet : Conventions{});
}

/// No pixel is padding.
Tensor full_pixel_mask(const Declaration& input, InputSize size) {
  Shape shape{1, size.height, size.width};
  for (std::size_t axis = 1; input.shape && input.shape->size() == 3 && axis < 3; ++axis) {
    shape[axis] = (*input.shape)[axis].size.value_or(shape[axis]);
  }
  Tensor mask({DType::u8, shape});
  std::ranges::fill(mask.mutable_bytes(), std::byte{1});
  return mask;
}

constexpr std::array detr_inputs{OtherInput{"pixel_mask", full_pixel_mask}};

Match match_rt_detr(const Outline& outline) {
  const bool is_family = has_queries(outline) && !outline.is_transformer();
  return {
      .fits = query_classes(outline) >= 1,
      .metadata = is_listed(outline.says("tercel.model_type"),
                            "rt_detr rt_detr_v2 d_fine deformable_detr conditional_detr dab-detr"),
      .graph = is_family && outline.has("GridSample"),
      .shapes = is_family && outline.outputs[0].shape[1] == rt_detr_queries};
}

/// RF-DETR's backbone is a vision transformer.
Match match_rf_detr(const Outline& outline) {
  const bool is_family = has_queries(outline) && outline.is_transformer();
  return {.fits = query_classes(outline) >= 1,
          .metadata = is_listed(outline.says("tercel.model_type"), "rf_detr lw_detr"),
          .names = outline.output_named("dets") && outline.output_named("labels"),
          .graph = is_family && outline.has("GridSample"),
          .shapes = is_family && outline.outputs[0].shape[1] == rt_detr_queries};
}

/// The best of all pairs of a query and a class.
Candidates decode_query_logits(HeadBuilder& builder) {
  const auto [logits, boxes] = ScoresAndBoxes::of(builder.outline).value();
  return {.boxes = builder.in_pixels(builder.output(boxes)),
          .scores = builder.output(logits),
          .logits = true,
          .best_class_only = false,
          .overlap = false};
}

// With masks: a third output, [B, Q, h, w], of logits over the whole picture.
std::optional<std::size_t> query_masks(const Outline& outline) {
  if (query_classes(outline) == 0) return std::nullopt;
  for (std::size_t i = 2; i < outline.outputs.size(); ++i) {
    const Shape& shape = outline.outputs[i].shape;
    if (shape.size() == 4 && shape[1] == outline.outputs[0].shape[1] && std::ranges::min(shape) > 0)
      return i;
  }
  return std::nullopt;
}

/// A family's match, for its head with masks or for the one without.
template <Match (*Family)(const Outline&), bool WithMasks>
Match match_by_masks(const Outline& outline) {
  const Match match = Family(outline);
  return query_masks(outline).has_value() == WithMasks ? match
                                                       : Match{.fits = match.fits && !WithMasks};
}

template <Candidates (*Decode)(HeadBuilder&)>
Decoding decode_query_masks(HeadBuilder& builder) {
  const Boxes boxes = select_boxes(builder, Decode(builder));
  Value* planes = builder.own_output(query_masks(builder.outline).value());
  const BoxRows rows = BoxRows::give(builder, boxes, builder.merge_axes(planes, 2, 4));
  return report_boxes(builder, boxes,
                      add_picture_masks(rows, {planes->shape()[2], planes->shape()[3]}, 0));
}

// Ultralytics' exports: [B, 300, 4 + C] with probabilities, and from 8.4 on [B, 300, 6] with a
// score and a class.
bool gives_query_rows(const Outline& outline) {
  const OutputOutline& output = outline.outputs[0];
  return outline.outputs.size() == 1 && output.rank() == 3 && output.shape[2] >= 5;
}

/// Six columns may also be a box and two classes.
bool picks_classes(const Outline& outline) {
  const OutputOutline& output = outline.outputs[0];
  if (output.shape[2] != 6) return false;
  if (!output.parts.empty()) return output.parts != Shape{4, 2};
  const Index named = std::ssize(given_labels(Settings(outline.model->metadata)));
  return output.follows("ArgMax") || output.follows("Mod") || (named > 0 && named != 2);
}

Match match_rt_detr_rows(const Outline& outline) {
  if (!gives_query_rows(outline)) return {};
  if (picks_classes(outline)) return {.fits = true};
  const Shape& shape = outline.outputs[0].shape;
  return {.fits = true,
          .metadata = outline.says("head") == "RTDETRDecoder",
          .graph = outline.has("GridSample"),
          .shapes =
              shape[1] == rt_detr_queries && shape[2] > 7 && outline.outputs[0].parts.size() <= 2};
}

Candidates decode_rt_detr_rows(HeadBuilder& builder) {
  Value* rows = builder.output(0);
  return {.boxes = builder.in_pixels(builder.columns(rows, 0, 4)),
          .scores = builder.columns(rows, 4),
          .overlap = false};
}

/// Exports for DeepStream take each query's class by ArgMax, and have corners in pixels.
Match match_rt_detr_best(const Outline& outline) {
  if (!gives_query_rows(outline) || outline.outputs[0].shape[2] != 6) return {};
  return {.fits = true,
          .metadata = picks_classes(outline) && outline.says("head") == "RTDETRDecoder",
          .graph = picks_classes(outline) && outline.has("GridSample") &&
                   !outline.outputs[0].follows("ArgMax")};
}

std::vector<Candidate> read_rt_detr_best(const Outline& outline, const PictureResults& results) {
  std::vector<Candidate> candidates = read_box_rows(results.floats(0), 6, true);
  const auto width = static_cast<float>(outline.width);
  const auto height = static_cast<float>(outline.height);
  for (auto& [box, score, class_id, row] : candidates) {
    if (greater(box.x2, box.y2) > 4)
      fail("its boxes are in pixels, where 0..1 belongs; try --head yolov10");
    box = {box.x1 * width, box.y1 * height, box.x2 * width, box.y2 * height};
  }
  return candidates;
}

// The authors' exports of RT-DETR, D-FINE and DEIM: labels [B, K], corners [B, K, 4] and scores
// [B, K], given the picture's size.
Match match_rt_detr_finished(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  return {.fits = outputs.size() == 3 && outputs[0].rank() == 2 && outputs[1].rank() == 3 &&
                  outputs[2].rank() == 2,
          .shapes = outline.model->inputs.size() == 2 && !is_float(outputs[0].dtype)};
}

std::vector<Candidate> read_rt_detr(const Outline& /*outline*/, const PictureResults& results) {
  return read_box_lists(results.floats(1), results.floats(2), results.floats(0));
}

/// It is told the network's own width and height, so that its boxes come in those pixels.
constexpr std::array rt_detr_inputs{
    OtherInput{"orig_target_sizes",
               [](const Declaration& /*input*/, InputSize size) {
                 return Tensor::from<Index>({1, 2}, {size.width, size.height});
               },
               [](const Declaration& input) { return is_pair(input) && !is_float(input.dtype); }}};

/// DEIMv2's larger sizes are built on DINOv3, and keep its statistics.
Conventions rt_detr_finished_conventions(const Outline& outline) {
  const auto has_patches = [](const Node& node) {
    const Value* weights = node.is_one_of("Conv") ? node.input(1) : nullptr;
    return weights != nullptr && weights->constant && weights->constant.rank() == 4 &&
           weights->constant.shape()[1] == 3 && weights->constant.shape()[2] == 16;
  };
  return std::ranges::any_of(outline.model->graph.nodes(), has_patches) ? stretched_imagenet
                                                                        : Conventions{};
}

}  // namespace

extern const Head detr_head{.name = "detr",
                            .match = match_by_masks<match_detr, false>,
                            .decode = selected<decode_detr>,
                            .adapt = detr_conventions,
                            .other_inputs = detr_inputs,
                            .threshold = 0.5F};

extern const Head rt_detr_head{.name = "rt-detr",
                               .match = match_rt_detr,
                               .decode = selected<decode_query_logits>,
                               .adapt = rt_detr_conventions,
                               .threshold = 0.5F};

extern const Head rf_detr_head{.name = "rf-detr",
                               .match = match_by_masks<match_rf_detr, false>,
                               .decode = selected<decode_query_logits>,
                               .conventions = stretched_imagenet,
                               .threshold = 0.5F};

extern const Head detr_seg_head{.name = "detr-seg",
                                .task = Task::instance_segment,
                                .match = match_by_masks<match_detr, true>,
                                .decode = decode_query_masks<decode_detr>,
                                .adapt = detr_conventions,
                                .threshold = 0.5F};

extern const Head rf_detr_seg_head{.name = "rf-detr-seg",
                                   .task = Task::instance_segment,
                                   .match = match_by_masks<match_rf_detr, true>,
                                   .decode = decode_query_masks<decode_query_logits>,
                                   .conventions = stretched_imagenet,
                                   .threshold = 0.5F};

extern const Head rt_detr_rows_head{.name = "rt-detr-rows",
                                    .match = match_rt_detr_rows,
                                    .decode = selected<decode_rt_detr_rows>,
                                    .threshold = 0.5F};

extern const Head rt_detr_best_head{.name = "rt-detr-best",
                                    .match = match_rt_detr_best,
                                    .decode = finished<read_rt_detr_best>,
                                    .threshold = 0.5F};

extern const Head rt_detr_finished_head{.name = "rt-detr-finished",
                                        .match = match_rt_detr_finished,
                                        .decode = finished<read_rt_detr>,
                                        .adapt = rt_detr_finished_conventions,
                                        .other_inputs = rt_detr_inputs,
                                        .threshold = 0.5F};

}  // namespace tercel
