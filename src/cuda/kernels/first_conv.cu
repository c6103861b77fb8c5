// A pixel is four halves in shared memory. A step of the depth is four taps, and the weights are
// ordered so that a thread's share of it is one whole pixel: a fragment is two plain loads.

#include "cuda/kernels/first_conv.h"
#include "cuda/kernels/sums.cuh"

namespace tercel::cuda {
namespace {

constexpr int bands = first_conv_rows / 16;
constexpr std::uint32_t two_negative_infinities = 0xfc00fc00;

template <int Columns>
__device__ void copy_constants(const FirstConvArguments& arguments, int column) {
  const Layer& layer = arguments.layer;
  constexpr int tile_bytes = Columns * line_bytes;
  for (int byte = threadIdx.x * 16; byte < arguments.offsets_at(Columns); byte += blockDim.x * 16) {
    copy_async(shared_address(shared_memory()) + byte,
               static_cast<const char*>(layer.weights) + column * line_bytes +
                   byte / tile_bytes * layer.layout.block_bytes() + byte % tile_bytes);
  }
  commit_copies();
  if (const int tap = threadIdx.x; tap < first_conv_max_taps) {
    // The taps that pad the last step have zero weights, and may read any pixel of the window.
    const auto [y, x] = layer.columns.kernel.divide(tap < layer.taps ? tap : 0);
    reinterpret_cast<int*>(shared_memory() + arguments.offsets_at(Columns))[tap] =
        y * layer.rows.dilation * arguments.box_width.value() + x * layer.columns.dilation;
  }
}

template <class T>
__device__ void load_box(uint2* box, const FirstConvArguments& arguments, const T* image, int top,
                         int left) {
  const Layer& layer = arguments.layer;
  const Images& input = arguments.input;
  constexpr int in_flight = 4;
  for (int first = threadIdx.x; first < arguments.box_pixels; first += in_flight * blockDim.x) {
    T values[in_flight][first_conv_channels] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int pixel = first + i * blockDim.x;
      const auto [y, x] = arguments.box_width.divide(pixel);
      const bool inside = pixel < arguments.box_pixels && layer.rows.contains(top + y) &&
                          layer.columns.contains(left + x);
      const int offset = (top + y) * input.row_stride + (left + x) * input.column_stride;
#pragma unroll
      for (int channel = 0; channel < first_conv_channels; ++channel) {
        if (inside && channel < layer.in_channels) {
          values[i][channel] = image[offset + channel * input.channel_stride];
        }
      }
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int pixel = first + i * blockDim.x;
      if (pixel >= arguments.box_pixels) break;
      box[pixel] = {pack_halves(values[i][0], values[i][1]),
                    pack_halves(values[i][2], values[i][3])};
    }
  }
}

/// The sums for 32 pixels of the patch, from `first` on.
template <int Columns>
__device__ void multiply(Sums<bands, Columns>& sums, const FirstConvArguments& arguments,
                         int first) {
  const Layer& layer = arguments.layer;
  const auto* box = reinterpret_cast<const uint2*>(shared_memory() + arguments.box_at(Columns));
  const auto* offsets =
      reinterpret_cast<const int*>(shared_memory() + arguments.offsets_at(Columns));
  const uint2* windows[bands * 2];
#pragma unroll
  for (int row = 0; row < bands * 2; ++row) {
    const int pixel = min(first + row * 8 + lane_id() / 4, arguments.patch_pixels() - 1);
    const auto [y, x] = arguments.patch_width.divide(pixel);
    windows[row] =
        box + y * layer.rows.stride * arguments.box_width.value() + x * layer.columns.stride;
  }
#pragma unroll 1
  for (int block = 0; block < layer.layout.chunk_blocks.value(); ++block) {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const int first_tap = block * 16 + step * 4;
      if (first_tap >= layer.taps) break;
      const int offset = offsets[first_tap + lane_id() % 4];
      Fragment a[bands];
#pragma unroll
      for (int row = 0; row < bands * 2; ++row) {
        const uint2 pixel = windows[row][offset];
        a[row / 2][row % 2] = pixel.x;
        a[row / 2][row % 2 + 2] = pixel.y;
      }
      multiply_step(sums, a, shared_address(shared_memory()) + block * Columns * line_bytes, step);
    }
  }
}

/// The patch in shared memory, as vectors of 8 channels. A swizzle keeps the two pixels that a
/// quarter of a warp stores in different banks.
template <int Columns>
__device__ uint4& patch_vector(const FirstConvArguments& arguments, int pixel, int vector) {
  auto* patch = reinterpret_cast<uint4*>(shared_memory() + arguments.patch_at(Columns));
  return patch[pixel * (Columns / 8) + (Columns == 64 ? vector ^ pixel % 2 * 4 : vector)];
}

template <int Columns>
__device__ void pool_patch(const FirstConvArguments& arguments, const Pixel& tile,
                           const ColumnRange& range) {
  constexpr int vectors = Columns / 8;
  const LayerOutput& output = arguments.layer.output;
  const int vector = threadIdx.x % vectors;
  const int channel = range.channel + vector * 8;
  if (channel >= range.channel_end) return;
  const int pixels = arguments.pooled_height * arguments.pooled_width.value();
  for (int pixel = threadIdx.x / vectors; pixel < pixels; pixel += blockDim.x / vectors) {
    const auto [y, x] = arguments.pooled_width.divide(pixel);
    const Pixel at{tile.image, tile.y * arguments.pooled_height + y,
                   tile.x * arguments.pooled_width.value() + x};
    const int output_height = arguments.pool_rows.output.value();
    const int output_width = arguments.pool_columns.output.value();
    if (at.y >= output_height || at.x >= output_width) continue;

    const int width = arguments.patch_width.value();
    const int corner = y * arguments.pool_rows.stride * width + x * arguments.pool_columns.stride;
    uint4 most = patch_vector<Columns>(arguments, corner, vector);
#pragma unroll
    for (int tap = 1; tap < 9; ++tap) {
      if (tap / 3 >= arguments.pool_rows.kernel.value()) continue;
      if (tap % 3 >= arguments.pool_columns.kernel.value()) continue;
      const uint4 other =
          patch_vector<Columns>(arguments, corner + tap / 3 * width + tap % 3, vector);
      most = {max_halves(most.x, other.x), max_halves(most.y, other.y), max_halves(most.z, other.z),
              max_halves(most.w, other.w)};
    }

    auto* to = static_cast<__half*>(output.images.data) +
               (output.offset((at.image * output_height + at.y) * output_width + at.x) + channel);
    if (channel + 8 <= range.channel_end) {
      *reinterpret_cast<uint4*>(to) = most;
    } else {
      float values[8];
      unpack(values, {{most.x, most.y, most.z, most.w}});
      store_up_to(range.channel_end - channel, to, values);
    }
  }
}

template <int Columns>
__global__ void __launch_bounds__(first_conv_max_threads, Columns == 32 ? 3 : 2)
    conv(const __grid_constant__ FirstConvArguments arguments) {
  let_next_kernel_start();
  const Layer& layer = arguments.layer;
  const ColumnRange range(layer, blockIdx.y, Columns);
  copy_constants<Columns>(arguments, range.column);

  const Pixel tile = pixel_at(blockIdx.x, arguments.down, arguments.across);
  const int top = arguments.pools ? arguments.pool_rows.start(tile.y * arguments.pooled_height)
                                  : tile.y * arguments.patch_height;
  const int left = arguments.pools
                       ? arguments.pool_columns.start(tile.x * arguments.pooled_width.value())
                       : tile.x * arguments.patch_width.value();
  prefetch(layer.bias + range.column + lane_id() % (Columns / 8) * 8);
  await_earlier_kernels();
  visit_elements(arguments.input.data, arguments.input.element, [&](const auto* images) {
    load_box(reinterpret_cast<uint2*>(shared_memory() + arguments.box_at(Columns)), arguments,
             images + tile.image * arguments.input.image_stride, layer.rows.start(top),
             layer.columns.start(left));
  });
  await_copies<0>();
  __syncthreads();

  const unsigned height = layer.rows.output.value();
  const unsigned width = layer.columns.output.value();
  for (int first = warp_id() * first_conv_rows; first < arguments.patch_pixels();
       first += blockDim.x / warp_size * first_conv_rows) {
    Sums<bands, Columns> sums;
    sums.start(layer, range);
    multiply(sums, arguments, first);
    activate_for_half(sums.values, layer.epilogue.activation);
    const Rows<bands> rows([&](int band, int row) {
      const auto [down, across] = arguments.patch_width.divide(first + band * 16 + row);
      const unsigned y = top + down;
      const unsigned x = left + across;
      const bool exists = down < arguments.patch_height && y < height && x < width;
      return exists ? static_cast<int>((tile.image * height + y) * width + x) : no_pixel;
    });
    if (!arguments.pools) {
      sums.store(layer.output, rows, range);
      continue;
    }
#pragma unroll
    for (int i = 0; i < bands * 2 * sums.groups; ++i) {
      const int row = i / sums.groups;
      const int group = i % sums.groups;
      constexpr std::uint32_t least = two_negative_infinities;
      patch_vector<Columns>(arguments, first + row * 8 + lane_id() / 4, group * 4 + lane_id() % 4) =
          rows.pixel[row] != no_pixel ? sums.as_halves(row, group)
                                      : uint4{least, least, least, least};
    }
  }
  if (!arguments.pools) return;
  __syncthreads();
  pool_patch<Columns>(arguments, tile, range);
}

}  // namespace

Entry<FirstConvArguments> first_conv(int columns) { return columns == 32 ? conv<32> : conv<64>; }

}  // namespace tercel::cuda
