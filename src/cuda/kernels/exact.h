#pragma once

// The kernels of ops/exact.h. Each tensor's `strides` follow the walk.

#include "cuda/kernels/strided.h"
#include "ops/functions.h"

namespace tercel::cuda {

inline constexpr int exact_threads = 256;

/// The walk is over the output, and a thread makes one element. Without a `right` it is a cast.
struct IntegerArguments {
  Walk walk;
  Strided output;
  Strided left;
  Strided right;
  BinaryKind function;
  FaultReport fault;
};

Entry<IntegerArguments> integer_arithmetic();

/// The walk is over lines, and each `run_stride` is along the axis. A team of threads shares a
/// part of a line: each folds one segment, and then starts again from the fold of all before it.
struct AccumulateArguments {
  Walk walk;
  Strided output;
  Strided input;
  int length;
  int team;       ///< Divides `exact_threads`.
  Divisor parts;  ///< No more than `team`.
  int segment;
  BinaryKind function;
  bool running;

  /// With several parts, a first launch only leaves each one's total here.
  void* totals;
  bool finds_totals;
};

Entry<AccumulateArguments> accumulate(bool on_floats);

}  // namespace tercel::cuda
