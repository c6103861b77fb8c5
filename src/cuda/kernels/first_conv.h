#pragma once

// A network's first convolution, over at most four channels. It reads the caller's image as it is,
// and can take a max pool with it, so the largest tensors of a network are never stored. The grid
// is (patches, column tiles).

#include "cuda/kernels/layer.h"

namespace tercel::cuda {

inline constexpr int first_conv_channels = 4;
inline constexpr int first_conv_max_taps = 64;
inline constexpr int first_conv_max_threads = 256;

/// A warp computes this many pixels at a time.
inline constexpr int first_conv_rows = 32;

struct FirstConvArguments {
  Layer layer;
  Images input;

  // A block computes a patch of the convolution's output from a box of the input.
  Divisor down;
  Divisor across;
  int patch_height;
  Divisor patch_width;
  Divisor box_width;
  int box_pixels;

  // With a pool, a patch is what a tile of its output reads, and patches may overlap.
  bool pools;
  Sliding pool_rows;
  Sliding pool_columns;
  int pooled_height;
  Divisor pooled_width;

  /// Shared memory holds the weights, the taps' offsets, the box, and for a pool the patch.
  TERCEL_HOST_DEVICE int offsets_at(int columns) const {
    return layer.layout.blocks() * columns * line_bytes;
  }
  TERCEL_HOST_DEVICE int box_at(int columns) const {
    return offsets_at(columns) + first_conv_max_taps * 4;
  }
  TERCEL_HOST_DEVICE int patch_at(int columns) const {
    return box_at(columns) + (box_pixels + 1) / 2 * 16;
  }
  TERCEL_HOST_DEVICE int patch_pixels() const { return patch_height * patch_width.value(); }
};

/// For 32 or 64 columns.
Entry<FirstConvArguments> first_conv(int columns);

}  // namespace tercel::cuda
