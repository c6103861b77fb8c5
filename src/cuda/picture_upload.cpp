#include "cuda/picture_upload.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "cuda/uploader.h"

namespace tercel::cuda {
namespace {

RowLayout row_layout(const ImageView& image) {
  if (!image.is_yuv()) return {};
  const Chroma& chroma = image.chroma;
  const int first = round_up(image.width, picture_row_unit);
  const int second = first + (chroma.interleaved ? 1 : ceil_div(image.width, 2));
  const bool v_leads = chroma.interleaved && chroma.v < chroma.u;
  return {v_leads ? second : first, v_leads ? first : second, step_of(chroma), yuv_to_rgb(chroma)};
}

}  // namespace

void PictureUpload::list_row(const ImageView& image, const RowLayout& layout, Index row,
                             Index place) {
  const std::size_t width = image.width;
  rows_.push_back(
      {{image.pixels + row * image.row_bytes, (image.is_yuv() ? 1 : 3) * width}, place});
  if (!image.is_yuv()) return;
  const std::uint8_t* u = image.chroma.u + chroma_offset(image.chroma, 0, row);
  const std::uint8_t* v = image.chroma.v + chroma_offset(image.chroma, 0, row);
  const std::size_t samples = ceil_div(width, 2);
  if (image.chroma.interleaved) {
    rows_.push_back({{std::min(u, v), 2 * samples}, place + std::min(layout.u, layout.v)});
  } else {
    rows_.push_back({{u, samples}, place + layout.u});
    rows_.push_back({{v, samples}, place + layout.v});
  }
}

Index PictureUpload::list_rows(const PictureBatch& batch) {
  rows_.clear();
  taps_.clear();
  layouts_.clear();
  Index units = 0;
  for (const Picture& picture : batch.pictures) {
    const ImageView& image = picture.image;
    const RowLayout& layout = layouts_.emplace_back(row_layout(image));
    // Chroma takes as many bytes as luma, since a row that two share is sent with each.
    const Index pitch = image.is_yuv() ? 2 * ceil_div(Index{image.width}, picture_row_unit)
                                       : ceil_div(3 * Index{image.width}, picture_row_unit);
    // Taps move down the picture, so a row that is needed again is one of the last two listed.
    int last = -1;
    const auto place_of = [&](int row) {
      if (row > last) {
        list_row(image, layout, row, units * picture_row_unit);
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
  constexpr Index rows_per_task = 4;
  staging_threads().for_each(
      ceil_div(std::ssize(rows), rows_per_task), [&](Index task, int /*thread*/) {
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
  const bool any_yuv = std::ranges::any_of(layouts_, &RowLayout::step);
  const Index layouts_place = pixel_bytes + std::ssize(taps);
  const Index total = layouts_place + (any_yuv ? std::ssize(layouts_) * sizeof(RowLayout) : 0);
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
  std::memcpy(staging_.get() + layouts_place, layouts_.data(), total - layouts_place);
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
      resample_picture(any_yuv), geometry,
      PictureArguments{format, reinterpret_cast<const std::uint8_t*>(staged_.get()),
                       reinterpret_cast<const Tap*>(staged_.get() + pixel_bytes),
                       reinterpret_cast<const RowLayout*>(staged_.get() + layouts_place), input});
}

}  // namespace tercel::cuda
