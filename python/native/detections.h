#pragma once

#include "bindings.h"
#include "tercel/vision.h"

namespace tercel::python {

/// Class, label, score and box, as in tercel.Detection.
using DetectionTuples = std::vector<std::tuple<int, std::string, float, std::array<float, 4>>>;

inline std::vector<Detection> detections_of(const DetectionTuples& tuples) {
  std::vector<Detection> detections;
  detections.reserve(tuples.size());
  for (const auto& [class_id, label, score, box] : tuples) {
    detections.push_back({class_id, score, {box[0], box[1], box[2], box[3]}, label});
  }
  return detections;
}

}  // namespace tercel::python
