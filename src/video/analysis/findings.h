#pragma once

#include <vector>

#include "ops/selection_rule.h"
#include "tercel/vision.h"

namespace tercel::video {

struct Object : Detection {
  int id = 0;                           ///< The tracker's, from 1 in each stream. Zero without one.
  int sightings = 0;                    ///< The frames in which the tracker has seen it.
  int model_id = 0;                     ///< The detector's `gie-unique-id`.
  std::vector<Classification> classes;  ///< From secondary classifiers.
};

/// What the models make of one frame.
struct Findings {
  bool is_inferred = false;  ///< False between inferences, when objects are only predicted.
  std::vector<Object> objects;
  std::vector<Detection> weak;          ///< Below the threshold, but enough to keep a track.
  std::vector<Classification> classes;  ///< Of the whole frame.
};

inline Corners corners_of(const Box& box) { return {box.x1, box.y1, box.x2, box.y2}; }

inline float overlap(const Box& a, const Box& b) {
  return intersection_over_union(corners_of(a), corners_of(b));
}

}  // namespace tercel::video
