#include "cpu/micro/kernels.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

Integers load_pixels(const std::uint32_t* pixels) {
  Integers words;
  std::memcpy(&words, pixels, sizeof(words));
  return words;
}

Integers byte_of(Integers words, int colour) { return (words >> 8 * colour) & 255; }

Vector colour_of(const std::uint32_t* pixels, int colour) {
  return __builtin_convertvector(byte_of(load_pixels(pixels), colour), Vector);
}

Vector between(Vector a, Vector b, Vector fraction) { return multiply_add(b - a, fraction, a); }

Vector mix(const Vector (&parts)[3], const float (&weights)[3], float offset) {
  Vector value = splat(offset);
  TERCEL_UNROLL
  for (int c = 0; c < 3; ++c) value = multiply_add(parts[c], weights[c], value);
  return value;
}

Vector coarse_colour(const PictureRow& row, Index x, int colour, Vector across, Vector down) {
  const auto at = [&](const std::uint32_t* line) { return byte_of(load_pixels(line + x), colour); };
  const auto weight = [](Vector share) {
    return __builtin_convertvector(share * float{1 << coarse_weight_bits}, Integers);
  };
  const Integers blend =
      coarse_blend({at(row.left[0]), at(row.right[0]), at(row.left[1]), at(row.right[1])},
                   weight(across), weight(down));
  return __builtin_convertvector(blend, Vector);
}

template <Sampling How>
[[gnu::flatten]] void blend_pixels(const PictureRow row, const PictureFormat format) {
  constexpr bool has_warp = is_warped(How);
  for_vectors(row.count, [&](Index x, auto part) {
    const Vector across = load(row.across + x, part);
    const Vector down = has_warp ? load(row.downs + x, part) : splat(row.down);
    Vector colours[3];
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const auto along = [&](int line) {
        return between(colour_of(row.left[line] + x, c), colour_of(row.right[line] + x, c), across);
      };
      colours[c] = How == Sampling::blended_coarsely ? coarse_colour(row, x, c, across, down)
                   : !has_warp && row.down == 0      ? along(0)
                                                     : between(along(0), along(1), down);
    }
    if (row.yuv != nullptr) {
      const Vector yuv[3] = {colours[0], colours[1], colours[2]};
      TERCEL_UNROLL
      for (int c = 0; c < 3; ++c) {
        const Vector colour = mix(yuv, row.yuv->weights[c], row.yuv->offsets[c]);
        colours[c] = min(max(colour, splat(0)), splat(255));
      }
    }
    if constexpr (has_warp) {
      const Vector inside = load(row.insides + x, part);
      TERCEL_UNROLL
      for (int c = 0; c < 3; ++c) colours[c] = between(splat(format.margin[c]), colours[c], inside);
    }
    for (int c = 0; c < format.channels; ++c) {
      store(row.channels[c] + x, mix(colours, format.weights[c], format.offsets[c]), part);
    }
  });
}

}  // namespace

void picture_row(const PictureRow& row, const PictureFormat& format) {
  if (row.downs != nullptr) return blend_pixels<Sampling::warped>(row, format);
  if (row.is_coarse) return blend_pixels<Sampling::blended_coarsely>(row, format);
  blend_pixels<Sampling::blended>(row, format);
}

void filter_pixels(Rows<const std::uint32_t> from, const int* weights, std::uint32_t* to,
                   Extent extent) {
  for (Index x = 0; x < extent.columns; x += lanes) {
    Integers sums[3] = {};
    for (Index row = 0; row < extent.rows; ++row) {
      const Integers words = load_pixels(from[row] + x);
      TERCEL_UNROLL
      for (int c = 0; c < 3; ++c) sums[c] += byte_of(words, c) * weights[row];
    }
    Integers words = {};
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const Integers value = (sums[c] + whole_weight / 2) >> weight_bits;
      words |= (value < 0 ? 0 : value > 255 ? 255 : value) << 8 * c;
    }
    std::memcpy(to + x, &words, sizeof(words));
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
