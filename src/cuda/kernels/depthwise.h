#pragma once

// Depthwise convolution. A thread computes four channels of a small tile of pixels, with the
// channels of a pixel along the warp.

#include "cuda/kernels/arguments.h"
#include "ops/functions.h"
#include "ops/grid.h"

namespace tercel::cuda {

inline constexpr int depthwise_channels = 4;
inline constexpr int depthwise_threads = 128;

/// A square window, unrolled over a tile of outputs. Kernel 0 takes any window: a pixel at a time,
/// or with stride 1 several, if their taps are adjacent along the row.
struct DepthwiseTile {
  int kernel;
  int stride;
  int height;
  int width;
};

inline constexpr DepthwiseTile depthwise_tiles[] = {
    {0, 0, 1, 1}, {0, 1, 1, 4}, {3, 1, 1, 1}, {3, 1, 2, 2}, {3, 1, 2, 4}, {3, 2, 1, 1},
    {3, 2, 2, 2}, {5, 1, 1, 1}, {5, 1, 2, 4}, {5, 2, 1, 2}, {7, 1, 1, 2}, {7, 1, 2, 7},
};

/// How many of the first tiles exist for tensors of this type.
constexpr int depthwise_tile_count(Element element) {
  if (element == Element::f16) return sizeof(depthwise_tiles) / sizeof(DepthwiseTile);
  return element == Element::u8 ? 8 : 2;
}

struct DepthwiseArguments {
  Sliding rows;
  Sliding columns;
  int channels;
  Divisor vectors;  ///< Of four channels, in a pixel.
  Divisor down;     ///< Tiles in an image.
  Divisor across;
  int threads;
  int team_shift;  ///< With kernel 0, each of those is 1 << team_shift lanes, which share the taps.

  const float* weights;  ///< [taps + 1][vectors][4]: the bias is the last row.
  Epilogue epilogue;
  Grids grids;  ///< The weights include the input's scale.
  Pixels input;
  Pixels residual;
  Pixels output;
  bool backwards;
};

Entry<DepthwiseArguments> depthwise_conv(int tile, Element element);

}  // namespace tercel::cuda
