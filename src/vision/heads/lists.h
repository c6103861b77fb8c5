#pragma once

// A classifier's logits and an embedding are both one list of floats.

#include "vision/outline.h"

namespace tercel {

/// Whether a list is as long as layers are wide: networks have round numbers of features, and data
/// sets rarely have as many classes.
inline bool is_as_long_as_features(const OutputOutline& list) {
  const Index length = element_count(list.shape);
  return length >= 128 && length % 32 == 0;
}

inline bool is_probabilities(const OutputOutline& list) {
  return list.last == "Softmax" || list.last == "Sigmoid";
}

}  // namespace tercel
