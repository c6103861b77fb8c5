#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "runtime/pictures.h"

namespace tercel::cpu {

struct Microkernels;

/// Resamples pictures into an input that it owns, a band of rows at a time.
class PictureInput {
 public:
  PictureInput(const PictureBatch& batch, const Microkernels& micro, ThreadPool& pool);

  /// `batch` has the format and the count of the first.
  std::byte* fill(const PictureBatch& batch);

 private:
  /// One thread's working memory.
  struct Lines {
    std::vector<std::uint32_t> pixels;    ///< Four lines: left and right, of both rows.
    std::vector<float> shares;            ///< Three lines: across, down, and inside the frame.
    std::vector<float> planes;            ///< For a row whose channels must then be interleaved.
    std::vector<std::uint32_t> packed;    ///< A row of a YUV frame, or a strip turned on its side.
    std::vector<std::uint32_t> narrowed;  ///< The rows under a band, once they are filtered.
  };

  class Band;

  /// Gives each thread's lines the room that `picture` takes.
  void make_room(const Picture& picture, const PictureFormat& format);

  const Microkernels& micro_;
  ThreadPool& pool_;
  Tensor input_;
  std::vector<Lines> lines_;
};

}  // namespace tercel::cpu
