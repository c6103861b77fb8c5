#pragma once

// From a picture's bytes to a network's input. A thread computes one pixel, and the grid's y axis
// counts the pictures.

#include "cuda/kernels/arguments.h"
#include "runtime/picture_taps.h"

namespace tercel::cuda {

inline constexpr int picture_threads = 256;

/// Rows of pixels start at multiples of this many bytes.
inline constexpr int picture_row_unit = 16;

/// A row of a YUV picture is sent with its chroma behind it.
struct RowLayout {
  int u = 0;  ///< Bytes from the row's start.
  int v = 0;
  int step = 0;  ///< From one U to the next. Zero for an RGB picture.
  YuvToRgb conversion;
};

struct PictureArguments {
  PictureFormat format;
  const std::uint8_t* pixels;

  /// For each picture, those of its rows and then those of its columns. A row's tap holds places in
  /// `pixels`, counted in `picture_row_unit`.
  const Tap* taps;
  const RowLayout* layouts;  ///< For each picture, if any is YUV.
  float* output;
};

Entry<PictureArguments> resample_picture(bool any_yuv);

}  // namespace tercel::cuda
