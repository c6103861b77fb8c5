#include "cuda/picture_upload.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/cores.h"
#include "base/error.h"
#include "cuda/kernels/pictures.h"

namespace tercel::cuda {

Index PictureUpload::list_rows(const PictureBatch& batch) {
  rows_.clear();
  taps_.clear();
  Index units = 0;
  for (const Picture& picture : batch.pictures) {
    // Taps move down the picture, so a row that is needed again is one of the last two listed.
    const Index pitch = ceil_div(3 * picture.width, picture_row_unit);
    int last = -1;
    const auto place_of = [&](int row) {
      if (row > last) {
        rows_.push_back({std::span(picture.pixels + row * picture.row_bytes, 3 * picture.width),
                         units * picture_row_unit});
        units += pitch;
        last = row;
      }
      return static_cast<int>(units - (last - row + 1) * pitch);
    };
    for (const Tap& tap : picture.rows) {
      taps_.push_back(tap.first < 0 ? tap
                                    : Tap{place_of(tap.first), place_of(tap.second), tap.fraction});
    }
    taps_.insert(taps_.end(), picture.columns.begin(), picture.columns.end());
  }
  if (units > std::numeric_limits<int>::max())
    fail("the pictures are too large; use a smaller batch");
  return units * picture_row_unit;
}

void PictureUpload::stage(std::span<const Row> rows) {
  // One core copies some 10 GB/s, which for a 1080p frame takes longer than a small network runs.
  constexpr int most_threads = 6;
  constexpr Index rows_per_task = 4;
  if (!stagers_) stagers_.emplace(std::clamp(available_cores() / 2, 1, most_threads));
  stagers_->for_each(ceil_div(std::ssize(rows), rows_per_task), [&](Index task, int /*thread*/) {
    const std::span<const Row> rest = rows.subspan(task * rows_per_task);
    for (const Row& row : rest.first(std::min(std::ssize(rest), rows_per_task))) {
      std::memcpy(staging_.get() + row.place, row.pixels.data(), row.pixels.size());
    }
  });
}

void PictureUpload::send(const PictureBatch& batch, const Launcher& launcher, float* input) {
  constexpr const char* doing = "receiving pictures";
  const Index pixel_bytes = list_rows(batch);
  const std::span<const std::byte> taps = std::as_bytes(std::span(taps_));
  const Index total = pixel_bytes + std::ssize(taps);
  check(cudaStreamSynchronize(launcher.stream), doing);  // The last pictures may be on their way.
  if (total > capacity_) {
    const Index room = total + total / 2;
    capacity_ = 0;
    staging_ = allocate_pinned(room);
    staged_ = allocate_device(room);
    capacity_ = room;
  }

  // In pieces, so that the GPU fetches one while the host stages the next. The taps go last.
  constexpr Index piece_bytes = 768 << 10;
  std::memcpy(staging_.get() + pixel_bytes, taps.data(), taps.size());
  const Index pieces = std::max<Index>(ceil_div(pixel_bytes, piece_bytes), 1);
  std::span<const Row> left = rows_;
  Index sent = 0;
  for (Index piece = 0; sent < total; ++piece) {
    const auto count = ceil_div(std::ssize(left), pieces - piece);
    stage(left.first(count));
    left = left.subspan(count);
    const Index end = left.empty() ? total : left.front().place;
    check(cudaMemcpyAsync(staged_.get() + sent, staging_.get() + sent, end - sent,
                          cudaMemcpyHostToDevice, launcher.stream),
          doing);
    sent = end;
  }

  const PictureFormat& format = batch.format;
  Geometry geometry = Geometry::covering(format.width * format.height, picture_threads);
  geometry.grid.y = batch.pictures.size();
  launcher.launch(
      resample_picture(), geometry,
      PictureArguments{format, reinterpret_cast<const std::uint8_t*>(staged_.get()),
                       reinterpret_cast<const Tap*>(staged_.get() + pixel_bytes), input});
}

}  // namespace tercel::cuda
