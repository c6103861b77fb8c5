// With a stride of 2, the windows of a row start 16 bytes apart in the box, which is how `wgmma`
// expects the rows of an operand that is not swizzled. So the box itself is the right operand, its
// rows overlapping, and nothing is gathered. The weights are the left one, and stay in registers.
//
// The product's rows are then channels, and its columns pixels. A thread has two neighbouring
// channels, and of each eight pixels the two from 2 (lane % 4).

#include "cuda/kernels/first_conv_box.cuh"
#include "cuda/kernels/hopper/conv.h"
#include "cuda/kernels/hopper/stem.h"
#include "cuda/kernels/hopper/wgmma.cuh"

namespace tercel::cuda::hopper {
namespace {

/// A thread's pixels of a row, each as two halves.
struct Line {
  static constexpr int count = stem_pixels / 4;

  std::uint32_t pixels[count];

  /// Which of the strip's pixels one is.
  __device__ static int place(int index) { return index / 2 * 8 + lane_id() % 4 * 2 + index % 2; }

  __device__ static Line of_padding() {
    Line line;
#pragma unroll
    for (std::uint32_t& pixel : line.pixels) pixel = two_negative_infinities;
    return line;
  }

  __device__ void raise_to(const Line& other) {
#pragma unroll
    for (int i = 0; i < count; ++i) pixels[i] = max_halves(pixels[i], other.pixels[i]);
  }
};

class Stem {
 public:
  /// `corner` is the strip's first output.
  __device__ Stem(const FirstConvArguments& arguments, const Pixel& corner)
      : arguments_(arguments), corner_(corner), box_(box_for(arguments, corner)) {
    const int sixteen = blockIdx.y * 4 + warp_id();
    channel_ = sixteen * 16 + lane_id() / 4 * 2;
    const auto* from =
        static_cast<const uint4*>(arguments.weights) + sixteen * stem_steps * warp_size + lane_id();
#pragma unroll
    for (int step = 0; step < stem_steps; ++step)
      reinterpret_cast<uint4&>(weights_[step]) = from[step * warp_size];
    load_or_zeros(bias_, arguments.bias + channel_, channel_ < arguments.out_channels);
  }

  __device__ const Pixel& box() const { return box_; }

  /// A window of three shares its last row with the next one down.
  __device__ void walk() {
    const bool is_wide = arguments_.pool == 3;
    const int end = min(corner_.y + arguments_.turns, arguments_.height);
    int y = 2 * corner_.y - arguments_.pool_pad_y;
    Line shared = is_wide ? convolve(y++) : Line::of_padding();
    for (int output_y = corner_.y; output_y < end; ++output_y) {
      Line most = convolve(y++);
      if (is_wide) most.raise_to(shared);
      shared = convolve(y++);
      most.raise_to(shared);
      pool_across(most, output_y);
    }
  }

 private:
  __device__ int first_x() const { return 2 * corner_.x - arguments_.pool_pad_x; }

  __device__ Line convolve(int y) {
    if (y < 0 || y >= arguments_.rows.output.value()) return Line::of_padding();
    const int row_bytes = arguments_.box_quads.value() * 32;
    const int left = (arguments_.columns.start(first_x()) - box_.x) / 2 * 16;
    const Operand pixels = Operand::of_overlapping_rows(
        shared_address(shared_memory()) + (arguments_.rows.start(y) - box_.y) * row_bytes + left);
    float sums[stem_pixels / 2];
#pragma unroll
    for (int i = 0; i < stem_pixels / 2; ++i) sums[i] = bias_[i / 2 % 2];
    pin(sums);
    pin(weights_);
    begin_products();
#pragma unroll
    for (int step = 0; step < stem_steps; ++step) {
      // Rows that the window lacks have zero weights, and read its last again.
      const int row = min(step / 2, arguments_.rows.kernel.value() - 1);
      wgmma(sums, weights_[step], pixels.advanced(row * row_bytes + step % 2 * 32));
    }
    commit_products();
    await_products<0>();
    pin(sums);

    Line line;
#pragma unroll
    for (int i = 0; i < Line::count; ++i)
      line.pixels[i] = pack_halves(sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + i % 2 + 2]);
    return line;
  }

  /// A thread's two pixels are a window's. Its third is the next lane's first, or for the last of
  /// four lanes, the first lane's next.
  __device__ void pool_across(Line line, int output_y) const {
    const int first = opaque(first_x());
#pragma unroll
    for (int i = 0; i < Line::count; ++i) {
      const unsigned x = first + Line::place(i);
      if (x >= arguments_.columns.output.value()) line.pixels[i] = two_negative_infinities;
    }
    float values[Line::count];
#pragma unroll
    for (int i = 0; i < Line::count; i += 2) {
      const std::uint32_t offered =
          lane_id() % 4 == 0 ? line.pixels[(i + 2) % Line::count] : line.pixels[i];
      const std::uint32_t third = __shfl_sync(~0U, offered, lane_id() + 1, 4);
      std::uint32_t most = max_halves(line.pixels[i], line.pixels[i + 1]);
      if (arguments_.pool == 3) most = max_halves(most, third);
      values[i] = unpack_halves(most).x;
      values[i + 1] = unpack_halves(most).y;
    }
    activate_for_half(values, arguments_.activation);
    if (arguments_.grids.output.has_bytes()) {
      count_steps(values, arguments_.grids.output);
      store<std::uint16_t>(output_y,
                           [&](int i) { return pack_bytes(values[i], values[i + 1], 0, 0); });
    } else {
      store<std::uint32_t>(output_y, [&](int i) { return pack_halves(values[i], values[i + 1]); });
    }
  }

  /// A `Pair` holds two channels.
  template <class Pair, class PairAt>
  __device__ void store(int y, PairAt pair_at) const {
    const int count = min(stem_outputs(arguments_.pool), arguments_.width - corner_.x);
    const int left = channel_ < arguments_.out_channels ? opaque(count - lane_id() % 4) : 0;
    const int stride = arguments_.output.stride / 2;
    const int first = (corner_.image * arguments_.height + y) * arguments_.width + corner_.x;
    Pair* const to = static_cast<Pair*>(arguments_.output.data) +
                     ((first + lane_id() % 4) * stride + channel_ / 2);
#pragma unroll
    for (int i = 0; i < Line::count; i += 2) {
      const auto pair = static_cast<Pair>(opaque(pair_at(i)));
      if (2 * i < left) to[2 * i * stride] = pair;
    }
  }

  const FirstConvArguments& arguments_;
  Pixel corner_;
  Pixel box_;
  int channel_;
  float bias_[2];
  alignas(16) Fragment weights_[stem_steps];
};

__global__ void __launch_bounds__(warpgroup_size, 3)
    conv_and_pool(const __grid_constant__ FirstConvArguments arguments) {
  let_next_kernel_start();
  const Pixel strip = pixel_at(blockIdx.x, arguments.down, arguments.across);
  Stem stem(arguments, {strip.image, uniform(strip.y * arguments.turns),
                        uniform(strip.x * stem_outputs(arguments.pool))});
  await_earlier_kernels();
  load_picture<4>(arguments, stem.box());
  publish_stores();
  __syncthreads();
  stem.walk();
}

}  // namespace

Entry<FirstConvArguments> stem() { return conv_and_pool; }

}  // namespace tercel::cuda::hopper
