#pragma once

// Convolution with `mma.sync`, for any geometry and any GPU from sm_80 on. The grid is (split,
// column tiles, pixel tiles), with the last folded into the second where it is too long.

#include "cuda/kernels/layer.h"

namespace tercel::cuda {

/// A block's warps, along the rows, the columns and the depth, and what each computes.
struct MmaTile {
  int warps_down;
  int warps_across;
  int warps_deep;
  int bands;
  int warp_columns;
  int stages;
  bool on_bytes = false;

  TERCEL_HOST_DEVICE constexpr int rows() const { return warps_down * bands * 16; }
  TERCEL_HOST_DEVICE constexpr int columns() const { return warps_across * warp_columns; }
  TERCEL_HOST_DEVICE constexpr int sums() const { return bands * warp_columns / 2; }
  TERCEL_HOST_DEVICE constexpr int storing_warps() const { return warps_down * warps_across; }
  TERCEL_HOST_DEVICE constexpr int threads() const {
    return storing_warps() * warps_deep * warp_size;
  }
  TERCEL_HOST_DEVICE constexpr int stage_bytes() const { return (rows() + columns()) * line_bytes; }
  TERCEL_HOST_DEVICE constexpr bool can_split() const { return sums() <= 32; }
};

/// None needs more than the 99 KB of shared memory that the smallest of these GPUs gives a block.
inline constexpr MmaTile mma_tiles[] = {
    {1, 1, 4, 1, 32, 12},      {2, 1, 4, 1, 32, 10},      {2, 1, 2, 2, 32, 6},
    {2, 2, 2, 2, 32, 5},       {4, 1, 1, 2, 32, 3},       {4, 2, 1, 2, 32, 4},
    {4, 2, 1, 2, 64, 3},       {1, 1, 4, 1, 64, 8, true}, {2, 1, 2, 2, 64, 5, true},
    {4, 1, 1, 2, 64, 3, true}, {4, 2, 1, 2, 64, 3, true},
};

struct MmaConvArguments {
  Layer layer;
  Pixels input;
  Divisor column_tiles;
  int pixel_tiles;
  int pipeline_bytes;  ///< Of the stages in use. The handover's barrier and space follow.
};

Entry<MmaConvArguments> mma_conv(int tile);

}  // namespace tercel::cuda
