#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor.h"
#include "runtime/picture_geometry.h"
#include "tercel/image.h"

namespace tercel {

YuvToRgb yuv_to_rgb(const Chroma& chroma);

/// From one U to the next in its row, and likewise for V.
inline int step_of(const Chroma& chroma) { return chroma.interleaved ? 2 : 1; }

/// Where the U and the V of a pixel lie in their planes.
inline Index chroma_offset(const Chroma& chroma, Index x, Index y) {
  return y / 2 * static_cast<Index>(chroma.row_bytes) + x / 2 * step_of(chroma);
}

/// Fails if `image` is empty, or its rows overlap.
void check_layout(const ImageView& image);

/// A region of a frame, as a network is to see it. YUV is resampled as it is, each pixel with the
/// chroma of its two by two, and converted afterwards.
struct Picture {
  ImageView image;  ///< The frame. Without one, the picture is all margin.
  Sampling sampling = Sampling::blended;

  /// Of a picture along the frame's axes.
  AxisFilter rows;
  AxisFilter columns;

  /// Of a warped one: from the network's spots to the frame's. It fills the input's first
  /// `warped_columns`, over all of which its depth has one sign.
  Warp warp;
  int warped_columns = 0;

  bool is_blank() const { return image.pixels == nullptr; }
};

/// The whole contents of one input. Any of the pictures may share a frame.
struct PictureBatch {
  PictureFormat format;
  std::vector<Picture> pictures;

  Index size() const { return std::ssize(pictures) * format.size(); }
};

/// The reference for Executor::set_pictures: the input's elements, flat.
Tensor resample_pictures(const PictureBatch& batch);

}  // namespace tercel
