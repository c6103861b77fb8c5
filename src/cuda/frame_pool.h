#pragma once

#include <array>

#include "cuda/device.h"
#include "cuda/video_decoder.h"

namespace tercel::cuda {

/// Memory for NV12 frames. A decoder has only a few surfaces of its own, so each frame is copied
/// out, which takes microseconds, and can then be kept for as long as its owner likes.
class FramePool {
 public:
  explicit FramePool(int gpu) : gpu_(gpu) {}

  /// With any pixels. The GPU's context must be selected.
  DecodedFrame take(int width, int height);

 private:
  class Shelf;

  int gpu_;
  Index frame_bytes_ = 0;
  std::shared_ptr<Shelf> shelf_;  ///< For frames of the latest size.
};

/// A plane of a frame that is to be filled.
struct FramePlane {
  void* first = nullptr;
  std::size_t pitch = 0;
  std::size_t bytes = 0;  ///< Of a row.
  std::size_t rows = 0;

  cudaError_t copy_from(const void* from, std::size_t from_pitch, cudaStream_t stream) const {
    return cudaMemcpy2DAsync(first, pitch, from, from_pitch, bytes, rows, cudaMemcpyDeviceToDevice,
                             stream);
  }
};

/// The luma and the chroma of a frame from a pool.
std::array<FramePlane, 2> planes_of(const ImageView& frame);

}  // namespace tercel::cuda
