#pragma once

// Softmax, layer norm and reductions, over lines of elements along one axis. A team of threads
// shares each position of the walk. Runs lie either along a line, or across eight lines where
// that is the direction in which the elements are adjacent.

#include "cuda/kernels/strided.h"

namespace tercel::cuda {

inline constexpr int lines_max_threads = 512;
inline constexpr int held_runs = 3;

/// An AxisFunction.
enum class LineFunction : std::uint8_t { softmax, layer_norm, sum, mean, max, min };

struct LinesArguments {
  Walk walk;
  Strides run_starts;  ///< With runs across lines: as for Pointwise.
  int run_axis_size;

  int length;
  int input_step;  ///< Between the elements of a line.
  int output_step;
  Strided input;
  Strided output;
  Strided scale;  ///< Each may have no data.
  Strided bias;

  /// A team has 1 << team_shift threads, which are 1 << spacing_shift apart in the block.
  int team_shift;
  int spacing_shift;

  LineFunction function;
  float epsilon;
  float mean_scale;  ///< What makes the mean of bytes that of their values.
  float mean_shift;
  bool backwards;
};

/// `holds_line` if runs lie along the line, and no thread has more than `held_runs` of them.
Entry<LinesArguments> along_lines(bool runs_cross_lines, bool holds_line);

}  // namespace tercel::cuda
