#include "cpu/micro/kernels.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

using Integers = std::int32_t __attribute__((vector_size(sizeof(Vector))));

Vector colour_of(const std::uint32_t* pixels, int colour) {
  Integers words;
  std::memcpy(&words, pixels, sizeof(words));
  return __builtin_convertvector((words >> 8 * colour) & 255, Vector);
}

Vector between(Vector a, Vector b, Vector fraction) { return multiply_add(b - a, fraction, a); }

Vector mix(const Vector (&parts)[3], const float (&weights)[3], float offset) {
  Vector value = splat(offset);
  TERCEL_UNROLL
  for (int c = 0; c < 3; ++c) value = multiply_add(parts[c], weights[c], value);
  return value;
}

[[gnu::flatten]] void blend_pixels(const PictureRow row, const PictureFormat format) {
  for_vectors(row.count, [&](Index x, auto part) {
    const Vector across = load(row.across + x, part);
    Vector colours[3];
    TERCEL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const auto along = [&](int line) {
        return between(colour_of(row.left[line] + x, c), colour_of(row.right[line] + x, c), across);
      };
      colours[c] = row.down == 0 ? along(0) : between(along(0), along(1), splat(row.down));
    }
    if (row.yuv != nullptr) {
      const Vector yuv[3] = {colours[0], colours[1], colours[2]};
      TERCEL_UNROLL
      for (int c = 0; c < 3; ++c) {
        const Vector colour = mix(yuv, row.yuv->weights[c], row.yuv->offsets[c]);
        colours[c] = min(max(colour, splat(0)), splat(255));
      }
    }
    for (int c = 0; c < format.channels; ++c) {
      store(row.channels[c] + x, mix(colours, format.weights[c], format.offsets[c]), part);
    }
  });
}

}  // namespace

void picture_row(const PictureRow& row, const PictureFormat& format) { blend_pixels(row, format); }

}  // namespace tercel::cpu::TERCEL_ISA
