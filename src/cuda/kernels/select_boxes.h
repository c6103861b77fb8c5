#pragma once

// SelectBoxes in two kernels. The first lists the candidates, with a thread for each row and the
// images along the grid's y axis. The second sorts and suppresses them, with a block for each
// image.

#include "cuda/kernels/arguments.h"
#include "ops/selection_rule.h"

namespace tercel::cuda {

inline constexpr int collect_threads = 128;
inline constexpr int suppress_threads = 1024;

/// A candidate as a number that is larger for a better one, and never zero: its score's bits in
/// order, then the complement of row * classes + class.
using Rank = unsigned long long;

/// An input of SelectBoxes, with any strides.
struct SelectionInput {
  const void* data;  ///< Null for no objectness.
  int strides[4];
  Element element;
};

struct SelectionArguments {
  SelectionRule rule;
  int rows;
  int classes;
  bool shares_boxes;  ///< Whether a row has one box for all its classes.
  SelectionInput boxes, scores, objectness;

  // Scratch, by image. The counters start at zero.
  int capacity;
  Rank* ranks;  ///< [capacity], in no order.
  int* listed;
  int* visits;  ///< [classes]

  int* kept_counts;
  float* kept_boxes;
  float* kept_scores;
  int* kept_classes;
  int* kept_origins;  ///< Null if there is no such output.
};

Entry<SelectionArguments> collect_candidates();
Entry<SelectionArguments> suppress_candidates();

}  // namespace tercel::cuda
