#pragma once

#include <span>
#include <vector>

#include "cuda/kernels/pictures.h"
#include "cuda/launcher.h"
#include "runtime/pictures.h"

namespace tercel::cuda {

/// Sends pictures to the GPU and resamples them there. Only the rows under the taps travel, which
/// for a large picture is a fraction of it.
class PictureUpload {
 public:
  /// Returns once the pictures' memory is no longer needed.
  void send(const PictureBatch& batch, const Launcher& launcher, float* input);

 private:
  /// Lists the rows to send and the taps that refer to them, and returns the rows' bytes.
  Index list_rows(const PictureBatch& batch);

  /// Lists one row of a picture, with its chroma, to be staged at `place`.
  void list_row(const ImageView& image, const RowLayout& layout, Index row, Index place);

  struct Row {
    std::span<const std::uint8_t> pixels;
    Index place = 0;  ///< In bytes.
  };

  /// Copies rows into pinned memory.
  void stage(std::span<const Row> rows);

  std::vector<Row> rows_;
  std::vector<Tap> taps_;
  std::vector<RowLayout> layouts_;
  Index capacity_ = 0;
  PinnedMemory staging_;
  DeviceMemory staged_;
};

}  // namespace tercel::cuda
