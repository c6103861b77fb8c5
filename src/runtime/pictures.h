#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor.h"
#include "runtime/picture_taps.h"
#include "tercel/image.h"

namespace tercel {

/// Where a picture lies along one axis of a network's input, once scaled. It may stick out.
struct Placement {
  Index start = 0;
  Index length = 0;
};

/// Bilinear taps for each of `taps`' positions: half-pixel centres, clamped edges, no antialiasing.
void find_taps(Index picture_size, Placement placement, std::span<Tap> taps);

YuvToRgb yuv_to_rgb(const Chroma& chroma);

/// From one U to the next in its row, and likewise for V.
inline int step_of(const Chroma& chroma) { return chroma.interleaved ? 2 : 1; }

/// Where the U and the V of a pixel lie in their planes.
inline Index chroma_offset(const Chroma& chroma, Index x, Index y) {
  return y / 2 * static_cast<Index>(chroma.row_bytes) + x / 2 * step_of(chroma);
}

/// Fails if `image` is empty, or its rows overlap.
void check_layout(const ImageView& image);

/// Pixels with a tap for each row and column of the network's input. YUV is blended as it is, each
/// pixel with the chroma of its two by two, and converted afterwards.
struct Picture {
  ImageView image;
  std::vector<Tap> rows;
  std::vector<Tap> columns;
};

/// The whole contents of one input.
struct PictureBatch {
  PictureFormat format;
  std::vector<Picture> pictures;

  Index size() const { return std::ssize(pictures) * format.size(); }
};

/// The reference for Executor::set_pictures: the input's elements, flat.
Tensor resample_pictures(const PictureBatch& batch);

}  // namespace tercel
