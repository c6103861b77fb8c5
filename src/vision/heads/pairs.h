#pragma once

#include <optional>

#include "vision/outline.h"

namespace tercel {

/// The positions of the outputs [B, N, C] and [B, N, 4] that SSD and DETR give.
struct ScoresAndBoxes {
  std::size_t scores = 0;
  std::size_t boxes = 1;

  static std::optional<ScoresAndBoxes> of(const Outline& outline) {
    const std::vector<OutputOutline>& outputs = outline.outputs;
    if (outputs.size() < 2 || outputs[0].rank() != 3 || outputs[1].rank() != 3 ||
        outputs[0].shape[1] != outputs[1].shape[1]) {
      return std::nullopt;
    }
    // With four classes the shapes are alike, and the names decide.
    const bool boxes_lead =
        outputs[1].shape[2] != 4 || (outputs[0].shape[2] == 4 && outputs[0].is_named("box dets"));
    const ScoresAndBoxes pair = boxes_lead ? ScoresAndBoxes{1, 0} : ScoresAndBoxes{0, 1};
    if (outputs[pair.boxes].shape[2] != 4 || outputs[pair.scores].shape[2] < 1) return std::nullopt;
    return pair;
  }
};

}  // namespace tercel
