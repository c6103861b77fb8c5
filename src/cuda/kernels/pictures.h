#pragma once

// From a picture's bytes to a network's input. A thread computes one pixel, and the grid's y axis
// counts the pictures.

#include "cuda/kernels/arguments.h"
#include "runtime/picture_taps.h"

namespace tercel::cuda {

inline constexpr int picture_threads = 256;

/// Rows of pixels start at multiples of this many bytes.
inline constexpr int picture_row_unit = 16;

struct PictureArguments {
  PictureFormat format;
  const std::uint8_t* pixels;

  /// For each picture, those of its rows and then those of its columns. A row's tap holds places in
  /// `pixels`, counted in `picture_row_unit`.
  const Tap* taps;
  float* output;
};

Entry<PictureArguments> resample_picture();

}  // namespace tercel::cuda
