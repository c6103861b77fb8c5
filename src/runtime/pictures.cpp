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

using Colour = std::array<double, 3>;

double coarse_component(const Picture& picture, int x, int y, int which) {
  const Tap& row = picture.rows.taps[y];
  const Tap& column = picture.columns.taps[x];
  const auto at = [&](int i, int j) {
    return static_cast<int>(component_of(picture.image, i, j, which));
  };
  const auto weight = [](const AxisFilter& filter, int position) {
    return filter.weights_of(position)[1] >> (weight_bits - coarse_weight_bits);
  };
  return coarse_blend({at(column.first, row.first), at(column.last, row.first),
                       at(column.first, row.last), at(column.last, row.last)},
                      weight(picture.columns, x), weight(picture.rows, y));
}

double filtered_component(const Picture& picture, int x, int y, int which) {
  if (picture.sampling == Sampling::blended_coarsely) return coarse_component(picture, x, y, which);
  const auto weighted = [&](const AxisFilter& filter, int position, const auto& pixel_at) {
    const Tap& tap = filter.taps[position];
    double sum = 0;
    for (int i = 0; i < tap.count(); ++i) {
      sum += pixel_at(tap.first + i) * filter.weights_of(position)[i] / whole_weight;
    }
    if (picture.sampling == Sampling::blended) return sum;
    return std::clamp(std::floor(sum + 0.5), 0.0, 255.0);
  };
  return weighted(picture.rows, y, [&](int row) {
    return weighted(picture.columns, x,
                    [&](int column) { return component_of(picture.image, column, row, which); });
  });
}

Colour as_rgb(const ImageView& image, const Colour& parts) {
  if (!image.is_yuv()) return parts;
  const auto colour = [&, conversion = yuv_to_rgb(image.chroma)](int which) {
    return conversion.colour(which, static_cast<float>(parts[0]), static_cast<float>(parts[1]),
                             static_cast<float>(parts[2]));
  };
  return {colour(0), colour(1), colour(2)};
}

Colour warped_colour(const Picture& picture, int x, int y, const Colour& margin) {
  const ImageView& image = picture.image;
  const auto product = [&](int row) {
    const float* factors = picture.warp.rows[row];
    return factors[0] * (x + 0.5) + factors[1] * (y + 0.5) + factors[2];
  };
  const double across = std::clamp(product(0) / product(2) - 0.5, -1.0, 1.0 * image.width);
  const double down = std::clamp(product(1) / product(2) - 0.5, -1.0, 1.0 * image.height);
  Colour parts{};
  double outside = 0;
  for (const double row : {std::floor(down), std::floor(down) + 1}) {
    for (const double column : {std::floor(across), std::floor(across) + 1}) {
      const double weight = (1 - std::abs(down - row)) * (1 - std::abs(across - column));
      const double near_row = std::clamp(row, 0.0, image.height - 1.0);
      const double near_column = std::clamp(column, 0.0, image.width - 1.0);
      if (near_row != row || near_column != column) outside += weight;
      for (int c = 0; c < 3; ++c) {
        parts[c] += weight * component_of(image, static_cast<Index>(near_column),
                                          static_cast<Index>(near_row), c);
      }
    }
  }
  Colour colour = as_rgb(image, parts);
  if (picture.sampling == Sampling::warped_with_edges) return colour;
  for (int c = 0; c < 3; ++c) colour[c] = std::lerp(colour[c], margin[c], outside);
  return colour;
}

Colour colour_at(const Picture& picture, int x, int y, const Colour& margin) {
  if (picture.is_blank()) return margin;
  if (is_warped(picture.sampling)) {
    return x < picture.warped_columns ? warped_colour(picture, x, y, margin) : margin;
  }
  if (picture.rows.taps[y].is_margin() || picture.columns.taps[x].is_margin()) return margin;
  const auto part = [&](int which) { return filtered_component(picture, x, y, which); };
  return as_rgb(picture.image, {part(0), part(1), part(2)});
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

Tensor resample_pictures(const PictureBatch& batch) {
  const PictureFormat& format = batch.format;
  Tensor result({DType::f32, {batch.size()}});
  float* start = result.mutable_values<float>().data();
  for (const Picture& picture : batch.pictures) {
    for (int pixel = 0; pixel < format.width * format.height; ++pixel) {
      const Colour rgb = colour_at(picture, pixel % format.width, pixel / format.width,
                                   {format.margin[0], format.margin[1], format.margin[2]});
      const auto colour = [&](int which) { return static_cast<float>(rgb[which]); };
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
