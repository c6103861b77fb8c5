#pragma once

#include <cstdint>
#include <vector>

#include "base/tensor.h"
#include "runtime/picture_taps.h"

namespace tercel {

/// Where a picture lies along one axis of a network's input, once scaled. It may stick out.
struct Placement {
  Index start = 0;
  Index length = 0;
};

/// Bilinear taps for each of `taps`' positions: half-pixel centres, clamped edges, no antialiasing.
void find_taps(Index picture_size, Placement placement, std::span<Tap> taps);

/// RGB bytes in host memory, with a tap for each row and column of the network's input.
struct Picture {
  const std::uint8_t* pixels = nullptr;
  Index width = 0;
  Index row_bytes = 0;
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
