// The weights are ordered so that a thread's share of a step is one whole pixel of the box, and a
// fragment is two plain loads.
//
// The product's rows are pixels, its columns output channels, and its depth taps times 4 channels.
// In `mma.m16n8k16`, lane l holds rows l / 4 and l / 4 + 8, a quarter of the depth chosen by l % 4,
// and of each 8 columns the two from 2 (l % 4). So l / 4 picks a thread's pixels, and l % 4 its tap
// and its channels.

#include "cuda/kernels/first_conv_box.cuh"

namespace tercel::cuda {
namespace {

/// The weights and the bias of a block's columns, and the products with them.
template <int Columns, bool Held>
class Filter {
 public:
  /// A thread has this many channels, for each of four pixels: two in each of two rows.
  static constexpr int channels = Columns / 4;
  static constexpr int adjacent = first_conv_group(Columns) / 4;
  using Sums = float[2][Columns / 2];

  /// The output channel of a thread's `index`th column. Packing permutes the filters so that the
  /// four lanes of a pixel have `adjacent` neighbouring channels each, of every group of 32.
  __device__ static int channel(int index) {
    return blockIdx.y * Columns + index / adjacent * 32 + lane_id() % 4 * adjacent +
           index % adjacent;
  }

  /// Each row of pixels is one product. That leaves four sums for each 8 columns: two columns of
  /// its first pixel, then two of its second.
  __device__ static float& sum(Sums& sums, int pixel, int index) {
    return sums[pixel / 2][index / 2 * 4 + pixel % 2 * 2 + index % 2];
  }

  __device__ explicit Filter(const FirstConvArguments& arguments) : arguments_(arguments) {
    const auto* weights = static_cast<const uint4*>(arguments.weights) +
                          blockIdx.y * (Columns / 16) * arguments.steps * warp_size;
    if constexpr (Held) {
#pragma unroll
      for (int i = 0; i < Columns / 16 * held_steps; ++i)
        held_[i] = weights[i * warp_size + lane_id()];
#pragma unroll
      for (int step = 0; step < held_steps; ++step)
        offsets_[step] = offset(step * 4 + lane_id() % 4);
    } else {
      for (int i = threadIdx.x; i < arguments.weight_bytes(Columns) / 16; i += blockDim.x) {
        copy_async(shared_address(shared_weights() + i), weights + i);
      }
      commit_copies();
      for (int tap = threadIdx.x; tap < first_conv_max_taps; tap += blockDim.x) {
        shared_offsets()[tap] = offset(tap);
      }
    }
#pragma unroll
    for (int i = 0; i < channels; i += adjacent) {
      load_vector(reinterpret_cast<float(&)[adjacent]>(bias_[i]), arguments.bias + channel(i));
    }
  }

  /// `windows` are where the thread's four pixels start in the box, in bytes.
  __device__ void multiply(Sums& sums, const int (&windows)[4]) const {
#pragma unroll
    for (int i = 0; i < 4 * channels; ++i)
      sum(sums, i / channels, i % channels) = bias_[i % channels];
    if constexpr (Held) {
#pragma unroll
      for (int step = 0; step < held_steps; ++step) {
        add_step(sums, windows, offsets_[step],
                 [&](int group) { return held_[group * held_steps + step]; });
      }
    } else {
      const uint4* weights = shared_weights() + lane_id();
      const int* offsets = shared_offsets() + lane_id() % 4;
#pragma unroll 4
      for (int step = 0; step < arguments_.steps; ++step) {
        add_step(sums, windows, offsets[step * 4],
                 [&](int group) { return weights[(group * arguments_.steps + step) * warp_size]; });
      }
    }
  }

 private:
  /// Bytes from a window's start to a tap. The taps that pad the last step have zero weights, and
  /// may read any pixel of the window.
  __device__ int offset(int tap) const {
    const auto [y, x] = arguments_.columns.kernel.divide(tap);
    if (y >= arguments_.rows.kernel.value()) return 0;
    return y * arguments_.rows.dilation * arguments_.box_quads.value() * 32 +
           x * arguments_.columns.dilation * 8;
  }

  /// A pixel's two words fill the registers for the lower and the upper half of the depth.
  template <class Weights>
  __device__ static void add_step(Sums& sums, const int (&windows)[4], int offset,
                                  Weights weights) {
    Fragment rows[2];
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
      const auto halves =
          *reinterpret_cast<const uint2*>(shared_memory() + windows[pixel] + offset);
      rows[pixel / 2][pixel % 2] = halves.x;
      rows[pixel / 2][pixel % 2 + 2] = halves.y;
    }
#pragma unroll
    for (int group = 0; group < Columns / 16; ++group) {
      const uint4 b = weights(group);
      mma(&sums[0][group * 8], rows[0], {b.x, b.y, b.z, b.w});
      mma(&sums[1][group * 8], rows[1], {b.x, b.y, b.z, b.w});
    }
  }

  __device__ uint4* shared_weights() const {
    return reinterpret_cast<uint4*>(shared_memory() + arguments_.box_bytes());
  }
  __device__ int* shared_offsets() const {
    return reinterpret_cast<int*>(shared_weights() + arguments_.weight_bytes(Columns) / 16);
  }

  const FirstConvArguments& arguments_;
  float bias_[channels];
  uint4 held_[Columns / 16 * held_steps];
  int offsets_[held_steps];
};

template <int Columns, bool Held>
class Strip {
 public:
  using Weights = Filter<Columns, Held>;
  static constexpr int channels = Weights::channels;

  /// `corner` is its first output, and `box` the input pixel at the start of shared memory.
  __device__ Strip(const FirstConvArguments& arguments, const Weights& filter, const Pixel& corner,
                   const Pixel& box)
      : arguments_(arguments), filter_(filter), corner_(corner), box_(box) {}

  __device__ void walk() const {
    const int x = corner_.x + lane_id() / 4;
    const int end = min(corner_.y + 2 * arguments_.turns, arguments_.height);
    for (int y = corner_.y; y < end; y += 2) {
      typename Weights::Sums sums;
      filter_.multiply(sums,
                       {window(y, x), window(y, x + 8), window(y + 1, x), window(y + 1, x + 8)});
      activate_for_half(reinterpret_cast<float(&)[Columns]>(sums), arguments_.activation);
#pragma unroll
      for (int pixel = 0; pixel < 4; ++pixel) {
        store(y + pixel / 2, x + pixel % 2 * 8,
              [&](int i) { return Weights::sum(sums, pixel, i); });
      }
    }
  }

  /// A thread's four pixels are a square. A window of three also takes the row from the turn before
  /// and the column from the next four lanes, so the strip starts a turn early and ends a pixel
  /// short.
  __device__ void walk_pooled() const {
    const bool is_wide = arguments_.pool == 3;
    const int output_x = corner_.x + lane_id() / 4;
    const int x = 2 * output_x - arguments_.pool_pad_x;
    const int end = min(corner_.y + arguments_.turns, arguments_.height);
    std::uint32_t above[2][channels / 2] = {};
    for (int output_y = corner_.y - (is_wide ? 1 : 0); output_y < end; ++output_y) {
      const int y = 2 * output_y - arguments_.pool_pad_y + (is_wide ? 1 : 0);
      const int upper =
          output_y < corner_.y ? y + 1 : y;  // That row is not needed, nor in the box.
      typename Weights::Sums sums;
      filter_.multiply(
          sums, {window(upper, x), window(upper, x + 1), window(y + 1, x), window(y + 1, x + 1)});

      float most[channels];
#pragma unroll
      for (int pair = 0; pair < channels / 2; ++pair) {
        std::uint32_t in_column[2];
#pragma unroll
        for (int side = 0; side < 2; ++side) {
          const std::uint32_t lower = halves_or_least(sums, 2 + side, pair, y + 1, x + side);
          in_column[side] = max_halves(halves_or_least(sums, side, pair, y, x + side), lower);
          if (is_wide) in_column[side] = max_halves(in_column[side], above[side][pair]);
          above[side][pair] = lower;
        }
        std::uint32_t both = max_halves(in_column[0], in_column[1]);
        if (is_wide) both = max_halves(both, __shfl_down_sync(~0U, in_column[0], 4));
        most[2 * pair] = unpack_halves(both).x;
        most[2 * pair + 1] = unpack_halves(both).y;
      }
      if (output_y < corner_.y) continue;
      activate_for_half(most, arguments_.activation);
      if (lane_id() / 4 < arguments_.outputs_across())
        store(output_y, output_x, [&](int i) { return most[i]; });
    }
  }

 private:
  /// Where in the box, in bytes, the window of a convolution's pixel starts.
  __device__ int window(int y, int x) const {
    return (arguments_.rows.start(y) - box_.y) * arguments_.box_quads.value() * 32 +
           (arguments_.columns.start(x) - box_.x) * 8;
  }

  /// A pool's padding takes no part.
  __device__ std::uint32_t halves_or_least(typename Weights::Sums& sums, int pixel, int pair,
                                           unsigned y, unsigned x) const {
    const bool exists = y < arguments_.rows.output.value() && x < arguments_.columns.output.value();
    return exists ? pack_halves(Weights::sum(sums, pixel, 2 * pair),
                                Weights::sum(sums, pixel, 2 * pair + 1))
                  : two_negative_infinities;
  }

  template <class ValueOf>
  __device__ void store(int y, int x, ValueOf value_of) const {
    if (y >= arguments_.height || x >= arguments_.width) return;
    const int pixel = (corner_.image * arguments_.height + y) * arguments_.width + x;
#pragma unroll
    for (int first = 0; first < channels; first += Weights::adjacent) {
      float values[Weights::adjacent];
#pragma unroll
      for (int i = 0; i < Weights::adjacent; ++i) values[i] = value_of(first + i);
      const int channel = Weights::channel(first);
      const int count = arguments_.out_channels - channel;
      if (arguments_.grids.output.has_bytes()) {
        count_steps(values, arguments_.grids.output);
        store_up_to(count, channel_at<std::uint8_t>(arguments_.output, pixel, channel), values);
      } else {
        store_up_to(count, channel_at<__half>(arguments_.output, pixel, channel), values);
      }
    }
  }

  const FirstConvArguments& arguments_;
  const Weights& filter_;
  Pixel corner_;
  Pixel box_;
};

template <int Columns, bool Held>
__global__ void __launch_bounds__(first_conv_max_warps* warp_size, Columns == 64 ? 1 : 2)
    conv_of_picture(const __grid_constant__ FirstConvArguments arguments) {
  let_next_kernel_start();
  const Filter<Columns, Held> filter(arguments);
  const int strip_height = arguments.turns * arguments.outputs_down();
  const Pixel block = pixel_at(blockIdx.x, arguments.down, arguments.across);
  const int top = block.y * arguments.strips_down * strip_height;
  const int left = block.x * arguments.strips_across.value() * arguments.outputs_across();
  const Pixel box = box_for(arguments, {block.image, top, left});

  await_earlier_kernels();
  load_picture<2>(arguments, box);
  await_copies<0>();
  __syncthreads();

  const auto [down, across] = arguments.strips_across.divide(warp_id());
  const Pixel corner{block.image, top + down * strip_height,
                     left + across * arguments.outputs_across()};
  if (corner.y >= arguments.height || corner.x >= arguments.width) return;
  const Strip<Columns, Held> strip(arguments, filter, corner, box);
  if (arguments.pool == 0) {
    strip.walk();
  } else {
    strip.walk_pooled();
  }
}

template <bool Held>
Entry<FirstConvArguments> conv_for(int columns) {
  if (columns == 16) return conv_of_picture<16, Held>;
  return columns == 32 ? conv_of_picture<32, Held> : conv_of_picture<64, Held>;
}

}  // namespace

Entry<FirstConvArguments> first_conv(int columns, int steps) {
  return steps == held_steps ? conv_for<true>(columns) : conv_for<false>(columns);
}

}  // namespace tercel::cuda
