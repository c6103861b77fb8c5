#include "runtime/pictures.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "runtime/backend.h"

namespace tercel {
namespace {

/// `which` of red, green and blue, or of Y, U and V.
double component_of(const ImageView& image, Index x, Index y, int which) {
  const std::uint8_t* line = image.pixels + y * image.row_bytes;
  if (!image.is_yuv()) return line[3 * x + which];
  if (which == 0) return line[x];
  return (which == 1 ? image.chroma.u : image.chroma.v)[chroma_offset(image.chroma, x, y)];
}

float colour_at(const ImageView& image, const Tap& row, const Tap& column, int colour) {
  const auto blended = [&](int which) {
    const auto along_row = [&](Index y) {
      return std::lerp(component_of(image, column.first, y, which),
                       component_of(image, column.second, y, which), column.fraction);
    };
    return static_cast<float>(std::lerp(along_row(row.first), along_row(row.second), row.fraction));
  };
  if (!image.is_yuv()) return blended(colour);
  return yuv_to_rgb(image.chroma).colour(colour, blended(0), blended(1), blended(2));
}

}  // namespace

YuvToRgb yuv_to_rgb(const Chroma& chroma) {
  // Each standard is defined by the shares of red and of blue in luma.
  constexpr std::array<std::array<float, 2>, 3> shares{
      {{0.299F, 0.114F}, {0.2126F, 0.0722F}, {0.2627F, 0.0593F}}};
  const auto [red, blue] = shares.at(static_cast<std::size_t>(chroma.matrix));
  const float green = 1 - red - blue;
  const float black = chroma.full_range ? 0 : 16;
  const float luma = chroma.full_range ? 1 : 255.0F / 219;
  const float swing = chroma.full_range ? 2 : 2 * 255.0F / 224;
  const float v_to_red = swing * (1 - red);
  const float u_to_blue = swing * (1 - blue);
  YuvToRgb conversion{{{luma, 0, v_to_red},
                       {luma, -u_to_blue * blue / green, -v_to_red * red / green},
                       {luma, u_to_blue, 0}}};
  for (int c = 0; c < 3; ++c) {
    const float* weights = conversion.weights[c];
    conversion.offsets[c] = -(black * weights[0] + 128 * (weights[1] + weights[2]));
  }
  return conversion;
}

void check_layout(const ImageView& image) {
  if (image.pixels == nullptr || image.width < 1 || image.height < 1 ||
      image.row_bytes < std::size_t{image.is_yuv() ? 1U : 3U} * image.width) {
    fail("a picture of {}x{} with rows of {} bytes is empty, or its rows overlap", image.width,
         image.height, image.row_bytes);
  }
  if (!image.is_yuv()) return;
  const Chroma& chroma = image.chroma;
  if (chroma.v == nullptr || (chroma.interleaved && std::abs(chroma.v - chroma.u) != 1) ||
      chroma.row_bytes < ceil_div<std::size_t>(image.width, 2) * step_of(chroma)) {
    fail("a picture {} wide has no V beside its U, or its chroma rows of {} bytes overlap",
         image.width, chroma.row_bytes);
  }
}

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
        return is_margin ? format.margin : colour_at(picture.image, row, column, which);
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
