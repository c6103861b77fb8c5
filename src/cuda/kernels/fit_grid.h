#pragma once

// The range of each row, in one kernel: the block that finishes last turns it into a grid. The grid
// of blocks is (blocks of a row, rows).

#include "cuda/kernels/strided.h"

namespace tercel::cuda {

inline constexpr int fit_grid_threads = 256;

/// What a row's blocks share. Zeros before the kernel, and again after it.
struct RowExtremes {
  unsigned below;  ///< The bits of floats that are not negative, which have those floats' order.
  unsigned above;
  unsigned blocks_done;
};

/// The walk is over the runs of one row.
struct FitGridArguments {
  Walk walk;
  Strides run_starts;  ///< As for Pointwise.
  int run_axis_size;
  Strided input;
  int input_row_stride;
  float* output;
  int output_row_stride;
  int zero_offset;  ///< From a row's scale.
  RowExtremes* extremes;
};

Entry<FitGridArguments> fit_grid();

}  // namespace tercel::cuda
