#pragma once

// From frames' bytes to a network's input. A thread computes one pixel, and the grid's y axis
// counts the pictures.

#include "cuda/kernels/arguments.h"
#include "runtime/picture_taps.h"

namespace tercel::cuda {

inline constexpr int picture_threads = 256;

/// The rows of a frame that were sent, which follow each other. A row of a YUV frame has its chroma
/// behind it.
struct SentFrame {
  std::size_t start = 0;  ///< In `PictureArguments::pixels`.
  int pitch = 0;
  int width = 0;  ///< Of the whole frame.
  int height = 0;
  int u = 0;  ///< Bytes from the row's start.
  int v = 0;
  int step = 0;  ///< From one U to the next. Zero for an RGB frame.
  YuvToRgb conversion;
};

/// Where an AxisFilter lies in `PictureArguments::taps` and `weights`.
struct SentFilter {
  int taps = 0;
  int weights = 0;
  int stride = 0;
};

struct SentPicture {
  SentFrame frame;
  Sampling sampling = Sampling::warped;

  SentFilter rows;  ///< Its taps count only the rows that were sent.
  SentFilter columns;

  Warp warp;
  int warped_columns = 0;  ///< With none, the picture is all margin.
  Tap warped_rows;  ///< Those of the frame that the warp reaches, the first at `frame.start`.
};

struct PictureArguments {
  PictureFormat format;
  const std::uint8_t* pixels;
  const SentPicture* pictures;
  const Tap* taps;
  const int* weights;
  float* output;
};

/// With `all_blended`, a smaller kernel for pictures that are all blended or all margin.
Entry<PictureArguments> resample_picture(bool all_blended);

}  // namespace tercel::cuda
