// NanoDet and PicoDet, in which each side's distance is a distribution over eight cells.

#include <algorithm>

#include "vision/heads/by_stride.h"

namespace tercel {
namespace {

constexpr Index binned_sides = 4 * 8;
constexpr Conventions nanodet_conventions{
    .channels = "bgr", .mean = "103.53,116.28,123.675", .std = "57.375,57.12,58.395"};

// NanoDet-Plus: [B, N, C + 32], measured from each cell's corner.
Match match_nanodet_plus(const Outline& outline) {
  const OutputOutline& output = outline.outputs[0];
  if (outline.outputs.size() != 1 || output.rank() != 3 || output.shape[2] <= binned_sides)
    return {};
  const std::size_t strides = grids_holding(outline, output.shape[1], 1).size();
  const Index classes = output.shape[2] - binned_sides;
  // Each stride's map is split, so that the classes alone get their sigmoid.
  const auto has_part = [&](Index channels) {
    return std::ranges::any_of(output.tail_shapes, [&](const Shape& it) {
      return it.size() > 2 && (it[1] == channels || it.back() == channels);
    });
  };
  const bool is_split = has_part(classes) && has_part(binned_sides) && !has_part(4);
  return {.fits = strides > 0,
          .names = outline.picture_name() == "data" && strides == 4,
          .graph = is_split,
          .shapes = is_split};
}

Candidates decode_nanodet_plus(HeadBuilder& builder) {
  Value* rows = builder.output(0);
  const Index classes = rows->shape()[2] - binned_sides;
  const Cells cells = cells_of(builder, grids_holding(builder.outline, rows->shape()[1], 1));
  return {.boxes =
              cells.boxes_around(builder, mean_of_bins(builder, builder.columns(rows, classes)), 0),
          .scores = builder.columns(rows, 0, classes),
          .centred = false,
          .logits = !builder.outline.outputs[0].follows("Sigmoid") &&
                    builder.outline.outputs[0].follows("Concat")};
}

// NanoDet and PicoDet: scores and bins for each stride, measured from each cell's middle.
Match match_nanodet(const Outline& outline) {
  const auto outputs = StridedOutputs::of(outline);
  return {.fits = outputs && outputs->widths.size() == 2 &&
                  std::ranges::count(outputs->widths, binned_sides) > 0,
          .shapes = true};
}

Candidates decode_nanodet(HeadBuilder& builder) {
  const StridedOutputs outputs = StridedOutputs::of(builder.outline).value();
  const std::size_t bins = outputs.widths[1] == binned_sides ? 1 : 0;
  const Cells cells = cells_of(builder, outputs.grids);
  return {.boxes = cells.boxes_around(builder, mean_of_bins(builder, outputs.joined(builder, bins)),
                                      0.5F),
          .scores = outputs.joined(builder, 1 - bins),
          .centred = false};
}

/// PicoDet is Paddle's, and has a fourth stride.
Conventions nanodet_or_picodet(const Outline& outline) {
  const bool is_picodet = outline.model->producer.starts_with("Paddle") ||
                          outline.picture_name() == "image" ||
                          (outline.outputs.size() == 8 && outline.model->producer != "pytorch");
  return is_picodet ? stretched_imagenet : nanodet_conventions;
}

// PaddleDetection without suppression: corners, [B, N, 4], and probabilities, [B, C, N].
Match match_paddle_boxes(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  if (outputs.size() != 2 || outputs[0].rank() != 3 || outputs[1].rank() != 3) return {};
  return {.fits = outputs[0].shape[2] == 4 && outputs[0].shape[1] == outputs[1].shape[2],
          .shapes = !grids_holding(outline, outputs[0].shape[1], 1).empty()};
}

Candidates decode_paddle_boxes(HeadBuilder& builder) {
  return {.boxes = builder.own_output(0),
          .scores = builder.transpose(builder.own_output(1), {0, 2, 1}),
          .centred = false};
}

// PaddleDetection with its post-processing: rows of class, score and corners, and their count.
Match match_paddle_rows(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  const bool has_rows =
      outputs[0].shape == Shape{-1} ||
      (outputs[0].rank() == 2 && (outputs[0].shape[1] == 6 || outputs[0].shape[1] < 0));
  const auto is_scale = [](const Declaration& input) { return input.name == "scale_factor"; };
  return {.fits = has_rows && is_float(outputs[0].dtype) && outputs.size() <= 2 &&
                  (outputs.size() == 1 || !is_float(outputs[1].dtype)),
          .names = std::ranges::any_of(outline.model->inputs, is_scale),
          .shapes = outputs.size() == 2 && outputs[0].shape.back() == 6};
}

std::vector<Candidate> read_paddle_rows(const Outline& /*outline*/, const PictureResults& results) {
  const std::span<const float> rows = results.floats(0);
  std::vector<Candidate> candidates;
  for (std::size_t first = 0; first + 6 <= rows.size(); first += 6) {
    const float* row = &rows[first];
    if (row[0] >= 0)
      candidates.push_back({{row[2], row[3], row[4], row[5]}, row[1], class_from(row[0])});
  }
  return candidates;
}

/// It is told that the picture has the network's own size, so that its boxes come in those pixels.
constexpr std::array paddle_inputs{
    OtherInput{"scale_factor",
               [](const Declaration& /*input*/, InputSize /*size*/) {
                 return Tensor::from<Index>({1, 2}, {1, 1});
               }},
    OtherInput{"im_shape", [](const Declaration& /*input*/, InputSize size) {
                 return Tensor::from<Index>({1, 2}, {size.height, size.width});
               }}};

/// Of Paddle's detectors, RT-DETR takes pixels in 0..1.
Conventions paddle_conventions(const Outline& outline) {
  return outline.has("GridSample") ? Conventions{} : stretched_imagenet;
}

}  // namespace

extern const Head nanodet_plus_head{.name = "nanodet-plus",
                                    .match = match_nanodet_plus,
                                    .decode = selected<decode_nanodet_plus>,
                                    .conventions = nanodet_conventions,
                                    .size = {416, 416},
                                    .threshold = 0.35F};

extern const Head nanodet_head{.name = "nanodet",
                               .match = match_nanodet,
                               .decode = selected<decode_nanodet>,
                               .adapt = nanodet_or_picodet,
                               .size = {416, 416},
                               .threshold = 0.35F};

extern const Head paddle_boxes_head{.name = "paddle-boxes",
                                    .match = match_paddle_boxes,
                                    .decode = selected<decode_paddle_boxes>,
                                    .conventions = stretched_imagenet,
                                    .threshold = 0.35F};

extern const Head paddle_rows_head{.name = "paddle-rows",
                                   .match = match_paddle_rows,
                                   .decode = finished<read_paddle_rows>,
                                   .adapt = paddle_conventions,
                                   .other_inputs = paddle_inputs,
                                   .threshold = 0.35F,
                                   .mixes_pictures = always};

}  // namespace tercel
