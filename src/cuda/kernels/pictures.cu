#include "cuda/kernels/pictures.h"

namespace tercel::cuda {
namespace {

__device__ float between(float a, float b, float fraction) { return a + (b - a) * fraction; }

template <bool AnyYuv>
__global__ void __launch_bounds__(picture_threads)
    resample(const __grid_constant__ PictureArguments arguments) {
  const PictureFormat& format = arguments.format;
  const int pixel = static_cast<int>(blockIdx.x * picture_threads + threadIdx.x);
  if (pixel >= format.width * format.height) return;
  const std::size_t picture = blockIdx.y;
  const Tap* taps = arguments.taps + picture * (format.height + format.width);
  const Tap row = taps[pixel / format.width];
  const Tap column = taps[format.height + pixel % format.width];

  float colours[3] = {format.margin, format.margin, format.margin};
  if (row.first >= 0 && column.first >= 0) {
    // `left` and `right` are bytes from the start of either row.
    const auto blended = [&](int left, int right) {
      const auto along = [&](std::size_t place) {
        const std::uint8_t* line = arguments.pixels + place * picture_row_unit;
        return between(line[left], line[right], column.fraction);
      };
      return between(along(row.first), along(row.second), row.fraction);
    };
    if (AnyYuv && arguments.layouts[picture].step != 0) {
      const RowLayout& layout = arguments.layouts[picture];
      const int left = column.first / 2 * layout.step;
      const int right = column.second / 2 * layout.step;
      const float y = blended(column.first, column.second);
      const float u = blended(layout.u + left, layout.u + right);
      const float v = blended(layout.v + left, layout.v + right);
#pragma unroll
      for (int c = 0; c < 3; ++c) colours[c] = layout.conversion.colour(c, y, u, v);
    } else {
#pragma unroll
      for (int c = 0; c < 3; ++c) colours[c] = blended(3 * column.first + c, 3 * column.second + c);
    }
  }

  float* output = arguments.output + picture * format.size() + pixel * format.pixel_stride();
  for (int c = 0; c < format.channels; ++c) {
    output[c * format.channel_stride()] = format.value(c, colours[0], colours[1], colours[2]);
  }
}

}  // namespace

Entry<PictureArguments> resample_picture(bool any_yuv) {
  return any_yuv ? resample<true> : resample<false>;
}

}  // namespace tercel::cuda
