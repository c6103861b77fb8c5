#pragma once

// A Pointwise chain, and so also every copy. A thread computes one run.

#include "cuda/kernels/strided.h"
#include "ops/functions.h"

namespace tercel::cuda {

inline constexpr int pointwise_threads = 128;
inline constexpr int pointwise_max_inputs = 6;
inline constexpr int pointwise_max_steps = 8;

struct PointwiseArguments {
  Walk walk;
  Strides run_starts;  ///< Gives a run's place along its axis...
  int run_axis_size;   ///< ...where the last one may be cut short.
  int step_count;
  bool backwards;
  Strided output;
  Strided inputs[pointwise_max_inputs];
  PointwiseStep steps[pointwise_max_steps];
};

/// `has_integers` if any tensor holds others than bytes.
Entry<PointwiseArguments> pointwise(bool has_integers);

}  // namespace tercel::cuda
