#pragma once

// A 1x1 layer that expands, a depthwise layer and a 1x1 layer that projects, in one kernel on
// halves. The wide tensors between them never leave the multiprocessor. The first may be left out.
//
// A block computes a tile that is 8 pixels wide, and holds its input with the halo. Each warp takes
// chunks of 16 wide channels through all three layers, and the warps add their sums at the end. The
// grid is (split, tiles), with the tiles folded into z where they are too many.

#include "cuda/kernels/layer.h"

namespace tercel::cuda {

inline constexpr int chunk_channels = 16;
inline constexpr int residual_tile_width = 8;
inline constexpr int max_tap_pairs = 13;
inline constexpr int inverted_residual_max_warps = 8;

/// The right operand of 16 columns and 16 of the depth lies as [lane][8 halves].
inline constexpr int fragment_bytes = 512;

/// A chunk's weights for two taps lie as [8 channels][first or second 8][tap].
inline constexpr int tap_pair_bytes = 64;

/// Those of the expanding layer, then those of the depthwise one.
inline constexpr int chunk_bias_bytes = 2 * chunk_channels * 4;

/// Each band is two rows of pixels.
struct ResidualTile {
  int bands;
  int columns;

  /// The pieces in which the sums are finished: a band's group of columns.
  TERCEL_HOST_DEVICE constexpr int slices() const { return bands * columns / column_group; }
};

inline constexpr int slice_sums = column_group / 2;

// clang-format off
inline constexpr ResidualTile residual_tiles[] = {
    {1, 32}, {2, 32}, {4, 32}, {1, 64}, {2, 64}, {4, 64}, {1, 96}, {2, 96}, {1, 128}, {2, 128},
    {1, 160}};
// clang-format on

/// A tile's input pixels. With a stride of 2, a row's even columns come before its odd ones, so
/// that each tap reads adjacent pixels.
struct Halo {
  Divisor row;      ///< Pixels in one.
  int phase_width;  ///< Of the even columns, or of all.
  int pixels;       ///< In whole pairs of bands.
  Divisor pieces;   ///< Of 16 bytes, in a pixel. One more holds all ones if it lies in the image.

  TERCEL_HOST_DEVICE int pixel_bytes() const { return (pieces.value() + 1) * 16; }
  TERCEL_HOST_DEVICE int bytes() const { return pixels * pixel_bytes(); }
};

struct InvertedResidualArguments {
  Layer layer;  ///< The depthwise layer's window, and the last layer's bias, epilogue and output.
  Pixels input;
  Divisor down;  ///< Tiles in an image.
  Divisor across;
  int tiles;
  Divisor split;
  Halo halo;

  /// For each chunk: a fragment for each step of expanding, the pairs of taps, and a fragment for
  /// each 16 columns.
  const void* weights;
  const void* biases;
  int chunks;
  int chunk_bytes;
  int expanding_steps;  ///< Zero without that layer.
  int tap_pairs;
  int taps[max_tap_pairs][2];  ///< In pixels of the halo, from a window's first.
  Unary expanded_activation;
  Unary filtered_activation;

  int warp_bytes;  ///< Each warp's own shared memory follows the halo, and the handover those.

  /// A warp's memory holds a chunk of the expanded halo, then one or two stages.
  TERCEL_HOST_DEVICE int expanded_bytes() const {
    return expanding_steps > 0 ? halo.pixels * chunk_channels * 2 : 0;
  }
  TERCEL_HOST_DEVICE int stage_bytes() const { return chunk_bias_bytes + chunk_bytes; }
};

Entry<InvertedResidualArguments> inverted_residual(int tile);

}  // namespace tercel::cuda
