#include <type_traits>
#include <utility>

#include "cuda/kernels/depthwise.h"
#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/vectors.cuh"

namespace tercel::cuda {
namespace {

using Channels = float[depthwise_channels];

__device__ void multiply_add(Channels& sums, const Channels& a, const Channels& b) {
#pragma unroll
  for (int i = 0; i < depthwise_channels; ++i) sums[i] += a[i] * b[i];
}

/// One thread's tile.
template <class T, int Height, int Width>
class Tile {
 public:
  __device__ Tile(const DepthwiseArguments& arguments, int thread) : arguments_(arguments) {
    const auto [tile, vector] = arguments.vectors.divide(thread);
    const Pixel at = pixel_at(tile, arguments.down, arguments.across);
    corner_ = {at.image, at.y * Height, at.x * Width};
    channel_ = vector * depthwise_channels;
    Channels bias;
    load_vector(bias, weights(arguments.rows.kernel.value() * arguments.columns.kernel.value()));
#pragma unroll
    for (int i = 0; i < count; ++i) values_[i] = bias[i % depthwise_channels];
  }

  __device__ void add_any_window(int member, int team) {
    const Sliding& rows = arguments_.rows;
    const Sliding& columns = arguments_.columns;
    await_earlier_kernels();
#pragma unroll 3
    for (int tap = member; tap < rows.kernel.value() * columns.kernel.value(); tap += team) {
      const auto [y, x] = columns.kernel.divide(tap);
      Channels input;
      Channels weight;
      load_input(input, y * rows.dilation, x * columns.dilation);
      load_vector(weight, weights(tap));
      multiply_add(sums(0, 0), input, weight);
    }
  }

  /// The inputs slide through registers, so each is read once for a row of the window.
  __device__ void add_any_rows(int member, int team) {
    const Sliding& rows = arguments_.rows;
    const int width = arguments_.columns.kernel.value();
    await_earlier_kernels();
    for (int y = member; y < rows.kernel.value(); y += team) {
      const int dy = y * rows.dilation;
      if (!rows.contains(rows.start(corner_.y) + dy)) continue;
      Channels inputs[2 * Width - 1];
#pragma unroll
      for (int i = 0; i < Width - 1; ++i) load_input(inputs[Width + i], dy, i);
      for (int first = 0; first < width; first += Width) {
        Channels taps[Width];
#pragma unroll
        for (int i = 0; i < (Width - 1) * depthwise_channels; ++i)
          inputs[i / depthwise_channels][i % depthwise_channels] =
              inputs[Width + i / depthwise_channels][i % depthwise_channels];
#pragma unroll
        for (int i = 0; i < Width; ++i) {
          load_input(inputs[Width - 1 + i], dy, first + Width - 1 + i);
          load_vector(taps[i], weights(y * width + min(first + i, width - 1)));
        }
#pragma unroll
        for (int i = 0; i < Width * Width; ++i) {
          if (first + i / Width < width)
            multiply_add(sums(0, i % Width), inputs[i / Width + i % Width], taps[i / Width]);
        }
      }
    }
  }

  /// All members but the first start from zero instead of the bias.
  __device__ void clear() {
#pragma unroll
    for (float& value : values_) value = 0;
  }

  /// The members of a team are `spacing` lanes apart.
  __device__ void add_up_team(int spacing) {
    for (int distance = spacing; distance < warp_size; distance *= 2) {
#pragma unroll
      for (float& value : values_) value += __shfl_xor_sync(~0U, value, distance);
    }
  }

  /// Reads each input of the tile once.
  template <int Kernel, int Stride>
  __device__ void add_square_window() {
    // A small window's weights fit in registers, and are there before the input is ready.
    constexpr bool holds_weights = Kernel * Kernel * depthwise_channels + count <= 104;
    Channels held[Kernel * Kernel];
#pragma unroll
    for (int tap = 0; tap < Kernel * Kernel; ++tap) {
      if (holds_weights) {
        load_vector(held[tap], weights(tap));
      } else if (corner_.image + corner_.y + corner_.x == 0) {
        prefetch(weights(tap));
      }
    }
    await_earlier_kernels();

    constexpr int span = (Width - 1) * Stride + Kernel;
#pragma unroll
    for (int row = 0; row < (Height - 1) * Stride + Kernel; ++row) {
      Channels inputs[span];
#pragma unroll
      for (int column = 0; column < span; ++column) load_input(inputs[column], row, column);
#pragma unroll
      for (int i = 0; i < Height * Kernel; ++i) {
        const int y = i / Kernel;
        const int dx = i % Kernel;
        const int dy = row - y * Stride;
        if (dy < 0 || dy >= Kernel) continue;
        Channels& weight = held[dy * Kernel + dx];
        if (!holds_weights && y == 0) load_vector(weight, weights(dy * Kernel + dx));
#pragma unroll
        for (int x = 0; x < Width; ++x) multiply_add(sums(y, x), inputs[x * Stride + dx], weight);
      }
    }
  }

  __device__ void finish() {
    const Epilogue& epilogue = arguments_.epilogue;
    if (epilogue.residual == Residual::before_activation) add_residual();
    if constexpr (std::is_same_v<T, float>) {
      apply(values_, epilogue.activation);
    } else {
      activate_for_half(values_, epilogue.activation);
    }
    if (epilogue.residual == Residual::after_activation) add_residual();
    if constexpr (on_bytes) count_steps(values_, arguments_.grids.output);
    for_each_output([&](Channels& values, int pixel) {
      store_up_to(arguments_.channels - channel_, channel_at<T>(arguments_.output, pixel, channel_),
                  values);
    });
  }

 private:
  static constexpr bool on_bytes = sizeof(T) == 1;
  static constexpr int count = Height * Width * depthwise_channels;

  __device__ Channels& sums(int y, int x) {
    return reinterpret_cast<Channels&>(values_[(y * Width + x) * depthwise_channels]);
  }

  __device__ const float* weights(int tap) const {
    return arguments_.weights + (tap * arguments_.vectors.value() * depthwise_channels + channel_);
  }

  /// By its distance from the corner of the tile's first window.
  __device__ void load_input(Channels& to, int dy, int dx) const {
    const Sliding& rows = arguments_.rows;
    const Sliding& columns = arguments_.columns;
    const int y = rows.start(corner_.y) + dy;
    const int x = columns.start(corner_.x) + dx;
    const int pixel = (corner_.image * rows.input + y) * columns.input + x;
    const T* const from = channel_at<T>(arguments_.input, pixel, channel_);
    const bool inside = rows.contains(y) && columns.contains(x);
    if constexpr (on_bytes) {
      load_or_zeros(to, from, inside, arguments_.grids.input.zero);
    } else {
      load_or_zeros(to, from, inside);
    }
  }

  template <class Visitor>
  __device__ void for_each_output(Visitor visitor) {
    const int height = arguments_.rows.output.value();
    const int width = arguments_.columns.output.value();
#pragma unroll
    for (int i = 0; i < Height * Width; ++i) {
      const int y = corner_.y + i / Width;
      const int x = corner_.x + i % Width;
      if (y >= height || x >= width) continue;
      visitor(sums(i / Width, i % Width), (corner_.image * height + y) * width + x);
    }
  }

  __device__ void add_residual() {
    for_each_output([&](Channels& values, int pixel) {
      Channels residual;
      const T* const from = channel_at<T>(arguments_.residual, pixel, channel_);
      if constexpr (on_bytes) {
        load_vector(residual, from, arguments_.grids.residual.zero);
      } else {
        load_vector(residual, from);
      }
      const float scale = on_bytes ? arguments_.grids.residual.scale : 1;
      multiply_add(values, residual, {scale, scale, scale, scale});
    });
  }

  const DepthwiseArguments& arguments_;
  Pixel corner_;
  int channel_;
  float values_[count];
};

template <class T, int Kernel, int Stride, int Height, int Width>
__global__ void __launch_bounds__(depthwise_threads)
    conv(const __grid_constant__ DepthwiseArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(arguments.backwards);
  if constexpr (Kernel == 0) {
    const int team = 1 << arguments.team_shift;
    const int spacing = warp_size >> arguments.team_shift;
    const int number = thread / warp_size * spacing + lane_id() % spacing;
    const int member = lane_id() / spacing;
    Tile<T, Height, Width> tile(arguments, min(number, arguments.threads - 1));
    if (member > 0) tile.clear();
    if constexpr (Width == 1) {
      tile.add_any_window(member, team);
    } else {
      tile.add_any_rows(member, team);
    }
    tile.add_up_team(spacing);
    if (member == 0 && number < arguments.threads) tile.finish();
  } else if (thread < arguments.threads) {
    Tile<T, Height, Width> tile(arguments, thread);
    tile.template add_square_window<Kernel, Stride>();
    tile.finish();
  }
}

template <class T, std::size_t... Each>
Entry<DepthwiseArguments> conv_for_tile(int tile, std::index_sequence<Each...> /*all tiles*/) {
  const Entry<DepthwiseArguments> entries[] = {
      conv<T, depthwise_tiles[Each].kernel, depthwise_tiles[Each].stride,
           depthwise_tiles[Each].height, depthwise_tiles[Each].width>...};
  return entries[tile];
}

}  // namespace

Entry<DepthwiseArguments> depthwise_conv(int tile, Element element) {
  if (element == Element::f32) {
    return conv_for_tile<float>(tile,
                                std::make_index_sequence<depthwise_tile_count(Element::f32)>());
  }
  if (element == Element::u8) {
    return conv_for_tile<std::uint8_t>(
        tile, std::make_index_sequence<depthwise_tile_count(Element::u8)>());
  }
  return conv_for_tile<__half>(tile,
                               std::make_index_sequence<depthwise_tile_count(Element::f16)>());
}

}  // namespace tercel::cuda
