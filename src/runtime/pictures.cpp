#include "runtime/pictures.h"

#include <algorithm>
#include <cmath>

#include "runtime/backend.h"

namespace tercel {
namespace {

float colour_at(const Picture& picture, const Tap& row, const Tap& column, int colour) {
  const auto along_row = [&](Index y) {
    const std::uint8_t* line = picture.pixels + y * picture.row_bytes + colour;
    return std::lerp(line[3 * column.first], line[3 * column.second], column.fraction);
  };
  return static_cast<float>(std::lerp(along_row(row.first), along_row(row.second), row.fraction));
}

}  // namespace

void find_taps(Index picture_size, Placement placement, std::span<Tap> taps) {
  // Counted in these parts of a pixel, positions are whole numbers, so exact hits stay exact.
  const Index parts = 2 * placement.length;
  for (Index i = 0; i < std::ssize(taps); ++i) {
    const Index inside = i - placement.start;
    if (inside < 0 || inside >= placement.length) {
      taps[i] = {};
      continue;
    }
    const Index position = std::clamp<Index>((2 * inside + 1) * picture_size - placement.length, 0,
                                             (picture_size - 1) * parts);
    taps[i] = {static_cast<int>(position / parts), static_cast<int>(ceil_div(position, parts)),
               static_cast<float>(position % parts) / static_cast<float>(parts)};
  }
}

Tensor resample_pictures(const PictureBatch& batch) {
  const PictureFormat& format = batch.format;
  Tensor result({DType::f32, {batch.size()}});
  float* start = result.mutable_values<float>().data();
  for (const Picture& picture : batch.pictures) {
    for (int pixel = 0; pixel < format.width * format.height; ++pixel) {
      const Tap& row = picture.rows[pixel / format.width];
      const Tap& column = picture.columns[pixel % format.width];
      const auto colour = [&](int which) {
        const bool is_margin = row.first < 0 || column.first < 0;
        return is_margin ? format.margin : colour_at(picture, row, column, which);
      };
      for (int c = 0; c < format.channels; ++c) {
        start[pixel * format.pixel_stride() + c * format.channel_stride()] =
            format.value(c, colour(0), colour(1), colour(2));
      }
    }
    start += format.size();
  }
  return result;
}

void Executor::set_pictures(int buffer, const PictureBatch& batch) {
  write(buffer, resample_pictures(batch).bytes());
}

}  // namespace tercel
