// DetectNet_v2, as in TAO's PeopleNet and TrafficCamNet: for each class, a map of coverage and four
// of distances from a point in the cell to the box's edges.

#include "vision/heads/boxes.h"

namespace tercel {
namespace {

std::size_t coverage_output(const Outline& outline) {
  return outline.outputs[0].shape[1] < outline.outputs[1].shape[1] ? 0 : 1;
}

Match match_detectnet(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  if (outputs.size() != 2 || outputs[0].rank() != 4 || outputs[1].rank() != 4) return {};
  const OutputOutline& coverage = outputs[coverage_output(outline)];
  const OutputOutline& boxes = outputs[1 - coverage_output(outline)];
  const Shape& shape = coverage.shape;
  return {.fits = boxes.shape == Shape{shape[0], 4 * shape[1], shape[2], shape[3]},
          .names = coverage.is_named("cov") && boxes.is_named("bbox")};
}

Candidates decode_detectnet(HeadBuilder& builder) {
  constexpr float unit = 35;  // Of the distances, in pixels.
  Value* coverage = builder.output(coverage_output(builder.outline));
  Value* distances = builder.output(1 - coverage_output(builder.outline));
  const Shape shape = coverage->shape();
  const Index cells = shape[2] * shape[3];
  const auto by_cell = [&](Value* map, const Shape& result) {
    return builder.reshape(builder.transpose(map, {0, 2, 3, 1}), result);
  };
  std::vector<float> points;
  for (Index cell = 0; cell < cells; ++cell) {
    const Index row = cell / shape[3], column = cell % shape[3];
    const float x = column * ceil_div(builder.outline.width, shape[3]) + 0.5F;
    const float y = row * ceil_div(builder.outline.height, shape[2]) + 0.5F;
    points.insert(points.end(), {x, y, x, y});
  }
  Value* offsets = builder.times(by_cell(distances, {shape[0], cells, shape[1], 4}),
                                 builder.floats({4}, {-unit, -unit, unit, unit}));
  return {.boxes = builder.plus(offsets, builder.floats({cells, 1, 4}, points)),
          .scores = by_cell(coverage, {shape[0], cells, shape[1]}),
          .centred = false,
          .best_class_only = false};
}

}  // namespace

extern const Head detectnet_head{
    .name = "detectnet-v2", .match = match_detectnet, .decode = selected<decode_detectnet>};

}  // namespace tercel
