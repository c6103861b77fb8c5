#pragma once

#include <span>
#include <vector>

#include "cuda/kernels/pictures.h"
#include "cuda/launcher.h"
#include "runtime/pictures.h"

namespace tercel::cuda {

/// Sends frames to the GPU and resamples their pictures there. A frame travels once however many
/// pictures it has, and only its rows under them, which for a large one are often a fraction.
class PictureUpload {
 public:
  /// Returns once the frames' memory is no longer needed.
  void send(const PictureBatch& batch, const Launcher& launcher, float* input);

 private:
  /// Lists the rows to send, and describes the pictures in terms of them.
  void describe(const PictureBatch& batch);

  /// Lists the rows that any picture needs of the frame of `pictures.front()`, and fills `ranks_`.
  SentFrame list_frame(std::span<const Picture> pictures, int height);

  /// Lists one row of a frame, with its chroma.
  void list_row(const ImageView& image, const SentFrame& frame, Index row);

  SentPicture list_picture(const Picture& picture, const SentFrame& frame, int height);
  SentFilter list_filter(const AxisFilter& filter);

  struct Row {
    std::span<const std::uint8_t> pixels;
    Index place = 0;  ///< In bytes.
  };

  /// Copies rows into pinned memory.
  void stage(std::span<const Row> rows);

  std::vector<Row> rows_;
  Index pixel_bytes_ = 0;
  std::vector<int> ranks_;  ///< For each row of the frame in hand, how many before it are sent.
  std::vector<SentPicture> pictures_;
  std::vector<Tap> taps_;
  std::vector<int> weights_;
  Index capacity_ = 0;
  PinnedMemory staging_;
  DeviceMemory staged_;
};

}  // namespace tercel::cuda
