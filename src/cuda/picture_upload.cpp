#include "cuda/picture_upload.h"

#include <cstring>
#include <limits>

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
        rows_.emplace_back(picture.pixels + row * picture.row_bytes, 3 * picture.width);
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

  // In pieces, so that the GPU fetches one while the host stages the next.
  constexpr Index piece = 512 << 10;
  Index sent = 0;
  const auto send_up_to = [&](Index end) {
    check(cudaMemcpyAsync(staged_.get() + sent, staging_.get() + sent, end - sent,
                          cudaMemcpyHostToDevice, launcher.stream),
          doing);
    sent = end;
  };
  Index filled = 0;
  for (const std::span<const std::uint8_t> row : rows_) {
    if (filled - sent >= piece) send_up_to(filled);
    std::memcpy(staging_.get() + filled, row.data(), row.size());
    filled += round_up(std::ssize(row), picture_row_unit);
  }
  std::memcpy(staging_.get() + pixel_bytes, taps.data(), taps.size());
  send_up_to(total);

  const PictureFormat& format = batch.format;
  Geometry geometry = Geometry::covering(format.width * format.height, picture_threads);
  geometry.grid.y = batch.pictures.size();
  launcher.launch(
      resample_picture(), geometry,
      PictureArguments{format, reinterpret_cast<const std::uint8_t*>(staged_.get()),
                       reinterpret_cast<const Tap*>(staged_.get() + pixel_bytes), input});
}

}  // namespace tercel::cuda
