// Faces with five landmarks: SCRFD, YuNet and RetinaFace.

#include <algorithm>

#include "vision/heads/by_stride.h"

namespace tercel {
namespace {

constexpr Index landmark_values = 2 * 5;

/// `landmarks` may be null.
Decoding report_faces(HeadBuilder& builder, const Candidates& candidates, Value* landmarks) {
  const Boxes boxes = select_boxes(builder, candidates);
  return report_boxes(builder, boxes,
                      landmarks != nullptr
                          ? add_keypoints(BoxRows::give(builder, boxes, landmarks), 2)
                          : AddDetails(),
                      {Labels{"face"}});
}

bool has_widths(const std::optional<StridedOutputs>& outputs, const Shape& widths) {
  return outputs && std::ranges::is_permutation(outputs->widths, widths);
}

// SCRFD: a score, four distances and perhaps landmarks, all from the cell's corner.
Match match_scrfd(const Outline& outline) {
  const auto outputs = StridedOutputs::of(outline);
  return {.fits = has_widths(outputs, {1, 4}) || has_widths(outputs, {1, 4, landmark_values}),
          .shapes = true};
}

Decoding decode_scrfd(HeadBuilder& builder) {
  const StridedOutputs outputs = StridedOutputs::of(builder.outline).value();
  const Cells cells = cells_of(builder, outputs.grids);
  const Candidates candidates{.boxes = cells.boxes_around(builder, outputs.of_width(builder, 4), 0),
                              .scores = outputs.of_width(builder, 1),
                              .centred = false};
  const bool has_landmarks = outputs.widths.size() == 3;
  return report_faces(
      builder, candidates,
      has_landmarks ? cells.points(builder, outputs.of_width(builder, landmark_values)) : nullptr);
}

/// InsightFace's exports without that axis put a batch's pictures side by side within each cell.
bool lacks_batch_axis(const Outline& outline) { return outline.outputs[0].rank() == 2; }

// YuNet: a class's score and an objectness, a centre and the log of a size, and landmarks.
Match match_yunet(const Outline& outline) {
  return {.fits = has_widths(StridedOutputs::of(outline), {1, 1, 4, landmark_values}),
          .shapes = true};
}

Decoding decode_yunet(HeadBuilder& builder) {
  const StridedOutputs outputs = StridedOutputs::of(builder.outline).value();
  const Cells cells = cells_of(builder, outputs.grids);
  Value* product = nullptr;
  for (std::size_t i = 0; i < outputs.widths.size(); ++i) {
    if (outputs.widths[i] == 1)
      product = builder.times(builder.unary(outputs.joined(builder, i), {UnaryKind::clip, 0, 1}),
                              product);
  }
  Value* raw = outputs.of_width(builder, 4);
  Value* sizes =
      builder.times(builder.unary(builder.columns(raw, 2), {UnaryKind::exp}), cells.sizes);
  Value* boxes = builder.concat({cells.points(builder, builder.columns(raw, 0, 2)), sizes}, -1);
  return report_faces(builder, {boxes, builder.unary(product, {UnaryKind::sqrt})},
                      cells.points(builder, outputs.of_width(builder, landmark_values)));
}

// RetinaFace: offsets from two square priors in each cell, [B, N, 4], [B, N, 2] and [B, N, 10].
std::optional<std::size_t> list_of_width(const Outline& outline, Index width) {
  const auto found = std::ranges::find_if(outline.outputs, [&](const OutputOutline& it) {
    return it.rank() == 3 && it.shape[2] == width && it.shape[1] == outline.outputs[0].shape[1];
  });
  return found != outline.outputs.end()
             ? std::optional<std::size_t>(found - outline.outputs.begin())
             : std::nullopt;
}

Match match_retinaface(const Outline& outline) {
  const bool fits = outline.outputs.size() == 3 && outline.outputs[0].rank() == 3 &&
                    list_of_width(outline, 4) && list_of_width(outline, 2) &&
                    list_of_width(outline, landmark_values) &&
                    grids_holding(outline, outline.outputs[0].shape[1], 2).size() == 3;
  return {.fits = fits, .graph = true, .shapes = true};
}

Decoding decode_retinaface(HeadBuilder& builder) {
  const Outline& outline = builder.outline;
  std::vector<float> centres;
  std::vector<float> sides;
  float stride = 8;
  float side = 16;
  for (const CellGrid& grid : grids_holding(outline, outline.outputs[0].shape[1], 2)) {
    for (Index i = 0; i < grid.size(); ++i) {
      const Index row = i / 2 / grid.columns, column = i / 2 % grid.columns;
      centres.insert(centres.end(), {(column + 0.5F) * stride, (row + 0.5F) * stride});
      sides.insert(sides.end(), 2, i % 2 == 0 ? side : 2 * side);
    }
    stride *= 2;
    side *= 4;
  }
  const Shape shape{std::ssize(sides) / 2, 2};
  const Cells priors{builder.floats(shape, centres), builder.floats(shape, sides)};
  const auto list = [&](Index width) {
    return builder.output(list_of_width(outline, width).value());
  };
  const auto points = [&](Value* offsets) {
    return priors.points(builder, builder.affine(offsets, 0.1F));
  };

  Value* raw = list(4);
  Value* sizes = builder.times(
      builder.unary(builder.affine(builder.columns(raw, 2), 0.2F), {UnaryKind::exp}), priors.sizes);
  Value* scores = list(2);
  if (!outline.outputs[list_of_width(outline, 2).value()].follows("Softmax"))
    scores = builder.softmax(scores);
  return report_faces(
      builder,
      {builder.concat({points(builder.columns(raw, 0, 2)), sizes}, -1), builder.columns(scores, 1)},
      points(list(landmark_values)));
}

}  // namespace

extern const Head scrfd_head{
    .name = "scrfd",
    .task = Task::face,
    .match = match_scrfd,
    .decode = decode_scrfd,
    .conventions = {.fit = "letterbox-top-left", .mean = "127.5", .std = "128", .pad = "0"},
    .threshold = 0.5F,
    .iou = 0.4F,
    .mixes_pictures = lacks_batch_axis};

extern const Head yunet_head{
    .name = "yunet",
    .task = Task::face,
    .match = match_yunet,
    .decode = decode_yunet,
    .conventions = {.fit = "letterbox-top-left", .channels = "bgr", .std = "1", .pad = "0"},
    .threshold = 0.6F,
    .iou = 0.3F};

extern const Head retinaface_head{.name = "retinaface",
                                  .task = Task::face,
                                  .match = match_retinaface,
                                  .decode = decode_retinaface,
                                  .conventions = {.fit = "letterbox-top-left",
                                                  .channels = "bgr",
                                                  .mean = "104,117,123",
                                                  .std = "1",
                                                  .pad = "0"},
                                  .threshold = 0.5F,
                                  .iou = 0.4F};

}  // namespace tercel
