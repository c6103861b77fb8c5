#include "cuda/kernels/pictures.h"

namespace tercel::cuda {
namespace {

__device__ float between(float a, float b, float fraction) { return a + (b - a) * fraction; }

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
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const auto along = [&](std::size_t place) {
        const std::uint8_t* line = arguments.pixels + place * picture_row_unit + c;
        return between(line[3 * column.first], line[3 * column.second], column.fraction);
      };
      colours[c] = between(along(row.first), along(row.second), row.fraction);
    }
  }

  float* output = arguments.output + picture * format.size() + pixel * format.pixel_stride();
  for (int c = 0; c < format.channels; ++c) {
    output[c * format.channel_stride()] = format.value(c, colours[0], colours[1], colours[2]);
  }
}

}  // namespace

Entry<PictureArguments> resample_picture() { return resample; }

}  // namespace tercel::cuda
