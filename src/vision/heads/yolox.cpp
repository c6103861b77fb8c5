// YOLOX: [B, N, 5 + C], a candidate for each cell, with scores that are already probabilities.

#include "vision/heads/grids.h"

namespace tercel {
namespace {

Match match_yolox(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  return {
      .fits = shape.size() == 3 && shape[2] >= 6 && !grids_holding(outline, shape[1], 1).empty(),
      .shapes = outline.outputs.size() == 1};
}

Candidates decode_yolox(HeadBuilder& builder) {
  Value* rows = builder.output(0);
  Candidates candidates = split_rows(builder, rows);
  if (builder.outline.outputs[0].follows("Exp")) return candidates;  // Decoded in the graph.

  const Cells cells = cells_of(builder, grids_holding(builder.outline, rows->shape()[1], 1));
  Value* offsets = builder.times(builder.columns(rows, 0, 2), cells.sizes);
  Value* sizes = builder.unary(builder.columns(rows, 2, 4), {UnaryKind::exp});
  candidates.boxes =
      builder.concat({builder.plus(offsets, cells.corners), builder.times(sizes, cells.sizes)}, -1);
  return candidates;
}

}  // namespace

extern const Head yolox_head{
    .name = "yolox",
    .match = match_yolox,
    .decode = selected<decode_yolox>,
    .conventions = {.fit = "letterbox-top-left", .channels = "bgr", .std = "1"}};

}  // namespace tercel
