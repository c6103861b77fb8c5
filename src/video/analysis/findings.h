#pragma once

#include <vector>

#include "ops/selection_rule.h"
#include "tercel/predictor.h"

namespace tercel::video {

/// What the models make of one frame.
struct Findings {
  bool is_inferred = false;  ///< False between inferences, when objects are only predicted.
  Result result;
  std::vector<Detection> weak;  ///< Below the threshold, but enough to keep a track.
  std::vector<int> sightings;   ///< For each row: the frames in which the tracker has seen it.
};

inline Corners corners_of(const Box& box) { return {box.x1, box.y1, box.x2, box.y2}; }

inline float overlap(const Box& a, const Box& b) {
  return intersection_over_union(corners_of(a), corners_of(b));
}

}  // namespace tercel::video
