// SSD as pytorch-ssd exports it: probabilities with the background first, and corners in 0..1.

#include "vision/heads/boxes.h"
#include "vision/heads/pairs.h"

namespace tercel {
namespace {

Match match_ssd(const Outline& outline) {
  const auto pair = ScoresAndBoxes::of(outline);
  if (!pair) return {};
  const OutputOutline& scores = outline.outputs[pair->scores];
  return {.fits = scores.shape[2] >= 2,
          .graph = outline.outputs.size() == 2 && scores.follows("Softmax")};
}

Candidates decode_ssd(HeadBuilder& builder) {
  const auto [scores, boxes] = ScoresAndBoxes::of(builder.outline).value();
  return {.boxes = builder.in_pixels(builder.output(boxes)),
          .scores = builder.columns(builder.output(scores), 1),
          .centred = false};
}

}  // namespace

extern const Head ssd_head{.name = "ssd",
                           .match = match_ssd,
                           .decode = selected<decode_ssd>,
                           .conventions = {.mean = "127", .std = "128"},
                           .threshold = 0.5F};

}  // namespace tercel
