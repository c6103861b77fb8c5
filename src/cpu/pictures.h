#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "runtime/pictures.h"

namespace tercel::cpu {

struct Microkernels;

/// Resamples pictures into an input that it owns, in one pass over them.
class PictureInput {
 public:
  PictureInput(const PictureBatch& batch, const Microkernels& micro, ThreadPool& pool);

  /// `batch` has the format and the count of the first.
  std::byte* fill(const PictureBatch& batch);

 private:
  /// One thread's working memory.
  struct Lines {
    std::vector<std::uint32_t> pixels;  ///< Four lines: left and right, of both rows.
    std::vector<float> across;
    std::vector<float> planes;          ///< For a row whose channels must then be interleaved.
    std::vector<std::uint32_t> packed;  ///< A whole row of a YUV picture.
  };

  void fill_rows(const Picture& picture, const PictureFormat& format, Index first, Index last,
                 float* start, Lines& lines) const;

  const Microkernels& micro_;
  ThreadPool& pool_;
  Tensor input_;
  std::vector<Lines> lines_;
};

}  // namespace tercel::cpu
