#pragma once

// Depthwise layers and pools with a stride and a dilation of 1, a channel at a time. That suits
// large windows, and pixels with too few channels to fill a vector. A block takes a tile of one
// channel, with the patch of inputs under it in shared memory.

#include "cuda/kernels/arguments.h"
#include "ops/functions.h"

namespace tercel::cuda {

inline constexpr int plane_tile_height = 16;
inline constexpr int plane_tile_width = 32;
inline constexpr int plane_run = 4;  ///< A thread's outputs, and the taps that it takes at once.

/// Two threads share each run, and take the window's rows in turn.
inline constexpr int plane_threads = 2 * plane_tile_height * plane_tile_width / plane_run;

enum class PlaneFold : std::uint8_t { weighted_sum, max, average };

struct PlaneArguments {
  Sliding rows;
  Sliding columns;
  Divisor channels;
  Divisor down;  ///< Tiles in an image.
  Divisor across;
  Divisor window_pitch;  ///< The window's width, in whole runs.
  Divisor patch_pitch;   ///< That and the tile's.
  bool pads_are_zeros;

  const float* weights;  ///< As in DepthwiseArguments.
  int weight_stride;
  Epilogue epilogue;
  Pixels input;
  Pixels residual;
  Pixels output;

  TERCEL_HOST_DEVICE int patch_floats() const {
    return (plane_tile_height + rows.kernel.value() - 1) * patch_pitch.value();
  }
  TERCEL_HOST_DEVICE int window_floats() const {
    return rows.kernel.value() * window_pitch.value();
  }
};

/// For floats or halves. Its shared memory holds the patch and the window.
Entry<PlaneArguments> fold_planes(PlaneFold fold, Element element);

}  // namespace tercel::cuda
