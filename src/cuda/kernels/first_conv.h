#pragma once

// A network's first convolution, over at most four channels. It reads the caller's image as it is,
// and can take a max pool with it, so the largest tensors of a network are never stored.
// hopper/stem.h has a second kernel for the same arguments.
//
// A warp walks down a strip that is 16 pixels of the convolution wide, two rows at a turn. A block
// is a few strips that share one box of the input. The grid is (blocks of strips, column tiles).

#include "cuda/kernels/arguments.h"
#include "ops/functions.h"
#include "ops/grid.h"

namespace tercel::cuda {

inline constexpr int first_conv_channels = 4;
inline constexpr int first_conv_max_taps = 64;
inline constexpr int first_conv_max_warps = 8;
inline constexpr int strip_width = 16;

/// A step of the depth is four taps. This many steps fit in registers.
inline constexpr int held_steps = 3;

/// Weights lie as [16 columns][step][lane][8], each lane's eight a fragment's share.
inline constexpr int step_fragment_bytes = 512;

TERCEL_HOST_DEVICE constexpr int first_conv_steps(int taps) {
  return taps <= 4 * held_steps ? held_steps : (taps + 3) / 4;
}

/// How many columns are ordered so that a thread's share of them is adjacent channels.
TERCEL_HOST_DEVICE constexpr int first_conv_group(int channels) { return channels <= 16 ? 16 : 32; }

struct FirstConvArguments {
  Images input;
  bool input_in_quads;  ///< Floats or bytes, with each four of a row adjacent and aligned.
  int in_channels;
  Sliding rows;
  Sliding columns;
  int steps;

  const void* weights;
  const float* bias;
  Unary activation;

  /// The input is dequantised as it is loaded, or rounded to its grid if it is still in floats. So
  /// little depth gains nothing from integers.
  Grids grids;

  /// 2 or 3 for a square max pool with a stride of 2, else 0. It is taken before the activation.
  int pool;
  int pool_pad_y;
  int pool_pad_x;

  Pixels output;
  int out_channels;
  int height;
  int width;

  Divisor down;  ///< Blocks in an image.
  Divisor across;
  int strips_down;  ///< In a block.
  Divisor strips_across;
  int turns;
  Divisor box_quads;  ///< Across the box.
  int box_height;

  /// Outputs across a strip, and down it at each turn.
  TERCEL_HOST_DEVICE int outputs_across() const { return pool == 0 ? strip_width : 10 - pool; }
  TERCEL_HOST_DEVICE int outputs_down() const { return pool == 0 ? 2 : 1; }

  /// Shared memory holds the box, and behind it any weights and taps' offsets that are not held.
  TERCEL_HOST_DEVICE int box_bytes() const { return box_height * box_quads.value() * 32; }
  TERCEL_HOST_DEVICE int weight_bytes(int tile_columns) const {
    return steps == held_steps ? 0 : tile_columns / 16 * steps * step_fragment_bytes;
  }
};

/// For 16, 32 or 64 columns.
Entry<FirstConvArguments> first_conv(int columns, int steps);

}  // namespace tercel::cuda
