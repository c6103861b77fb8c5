#pragma once

// Convolution with `mma.sync`, for any geometry and any GPU from sm_80 on. The grid is (split,
// column tiles, pixel tiles), with the last folded into the second where it is too long.

#include "cuda/kernels/layer.h"

namespace tercel::cuda {

/// A strip has these lines beyond its tile's: the most that a row of taps may reach.
inline constexpr int strip_halo = 8;

/// A block's warps, along the rows, the columns and the depth, and what each computes.
struct MmaTile {
  int warps_down;
  int warps_across;
  int warps_deep;
  int bands;
  int warp_columns;
  int stages;
  Element input = Element::f16;

  /// Blocks of the depth in a stage. With 3, it holds a strip of pixels that a row of taps shares.
  int taps = 1;

  TERCEL_HOST_DEVICE constexpr int rows() const { return warps_down * bands * 16; }
  TERCEL_HOST_DEVICE constexpr int columns() const { return warps_across * warp_columns; }
  TERCEL_HOST_DEVICE constexpr int sums() const { return bands * warp_columns / 2; }
  TERCEL_HOST_DEVICE constexpr int storing_warps() const { return warps_down * warps_across; }
  TERCEL_HOST_DEVICE constexpr int threads() const {
    return storing_warps() * warps_deep * warp_size;
  }
  TERCEL_HOST_DEVICE constexpr int input_bytes() const {
    return (rows() + (taps > 1 ? strip_halo : 0)) * line_bytes;
  }
  TERCEL_HOST_DEVICE constexpr int stage_bytes() const {
    return input_bytes() + taps * columns() * line_bytes;
  }
  TERCEL_HOST_DEVICE constexpr bool can_split() const { return sums() <= 32; }

  /// How many blocks the registers of a multiprocessor should hold.
  TERCEL_HOST_DEVICE constexpr int resident_blocks() const {
    if (sums() > 32) return 1;
    return threads() > 128 ? 2 : 3;
  }
};

/// None needs more than the 99 KB of shared memory that the smallest of these GPUs gives a block.
// clang-format off
inline constexpr MmaTile mma_tiles[] = {
    {1, 1, 4, 1, 32, 12}, {2, 1, 4, 1, 32, 10}, {2, 1, 2, 2, 32, 6}, {2, 2, 2, 2, 32, 5},
    {4, 1, 1, 2, 32, 3}, {4, 2, 1, 2, 32, 4}, {4, 2, 1, 2, 64, 3}, {1, 4, 1, 1, 32, 5},
    {4, 1, 2, 2, 32, 3, Element::f16, 3}, {4, 2, 1, 2, 32, 2, Element::f16, 3},
    {2, 2, 2, 3, 32, 2, Element::f16, 3}, {2, 2, 2, 2, 32, 2, Element::f16, 3},
    {4, 1, 2, 2, 64, 2, Element::f16, 3}, {4, 1, 2, 2, 64, 2, Element::u8, 3},
    {1, 1, 4, 1, 64, 8, Element::u8}, {2, 1, 2, 2, 64, 5, Element::u8},
    {4, 1, 1, 2, 64, 3, Element::u8}, {4, 2, 1, 2, 64, 3, Element::u8},
    {2, 1, 2, 1, 32, 8, Element::u8}, {4, 1, 1, 2, 32, 3, Element::u8},
    {2, 1, 2, 1, 32, 8, Element::f32}, {4, 1, 1, 1, 32, 3, Element::f32},
    {4, 1, 1, 1, 64, 3, Element::f32}, {4, 2, 1, 2, 64, 3, Element::f32}};
// clang-format on

struct MmaConvArguments {
  Layer layer;
  Pixels input;
  Divisor column_tiles;
  int pixel_tiles;
  Divisor split;
  int pipeline_bytes;  ///< Of the stages in use and a line of zeros. The handover follows.
};

Entry<MmaConvArguments> mma_conv(int tile);

}  // namespace tercel::cuda
