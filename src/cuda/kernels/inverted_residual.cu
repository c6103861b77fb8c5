// All three layers run on the tensor cores. To them the depthwise one is a product whose depth is 8
// channels at each of two taps, with two diagonal matrices for weights. That wastes seven products
// in eight, but takes far fewer instructions than plain arithmetic would, and leaves its sums just
// where the next product wants its left operand.

#include <utility>

#include "cuda/kernels/handover.cuh"
#include "cuda/kernels/inverted_residual.h"

namespace tercel::cuda {
namespace {

using BlockArguments = InvertedResidualArguments;

__device__ void load_halo(const BlockArguments& arguments, const Pixel& corner) {
  const Layer& layer = arguments.layer;
  const Halo& halo = arguments.halo;
  for (int i = threadIdx.x; i < halo.pixels * halo.pieces.value(); i += blockDim.x) {
    const auto [pixel, piece] = halo.pieces.divide(i);
    const auto [row, place] = halo.row.divide(pixel);
    const int phase = place >= halo.phase_width ? 1 : 0;
    const int y = layer.rows.start(corner.y) + row;
    const int x = layer.columns.start(corner.x + place - phase * halo.phase_width) + phase;
    const bool inside = layer.rows.contains(y) && layer.columns.contains(x);
    const int bytes = inside ? 2 * min(max(layer.in_channels - piece * 8, 0), 8) : 0;
    const int source = (corner.image * layer.rows.input + y) * layer.columns.input + x;
    auto* const to = reinterpret_cast<uint4*>(shared_memory() + pixel * halo.pixel_bytes());
    copy_async(
        shared_address(to + piece),
        channel_at<__half>(arguments.input, bytes > 0 ? source : 0, bytes > 0 ? piece * 8 : 0),
        bytes);
    if (piece == 0) to[halo.pieces.value()].x = inside ? ~0U : 0;
  }
}

/// `mma`, adding to other sums than those that it writes, which saves copying a bias into them.
__device__ void mma_from(const float* before, float* sums, const Fragment& a, std::uint32_t b0,
                         std::uint32_t b1) {
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] = before[i];
  mma(sums, a, b0, b1);
}

/// Pairs of halves, as the next product takes them. Clipping those takes half the instructions.
template <int Count>
__device__ void activate_and_pack(std::uint32_t (&pairs)[Count / 2], float (&sums)[Count],
                                  const Unary& activation) {
  if (activation.kind == UnaryKind::clip) {
    const __half2 low = __float2half2_rn(activation.alpha);
    const __half2 high = __float2half2_rn(activation.beta);
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      const __half2 pair = __floats2half2_rn(sums[2 * i], sums[2 * i + 1]);
      reinterpret_cast<__half2&>(pairs[i]) = __hmin2_nan(__hmax2_nan(pair, low), high);
    }
    return;
  }
  activate_for_half(sums, activation);
#pragma unroll
  for (int i = 0; i < Count / 2; ++i) pairs[i] = pack_halves(sums[2 * i], sums[2 * i + 1]);
}

/// The biases and weights of 16 wide channels, in a warp's shared memory, and the layers on them.
template <int Bands, int Columns>
class Chunk {
 public:
  /// 16 channels for each band, as the tensor cores leave them.
  template <int Count>
  using Wide = float[Count * 8];

  __device__ Chunk(const BlockArguments& arguments, char* stage, int number)
      : arguments_(arguments), stage_(stage), number_(number) {}

  __device__ void fetch() const {
    const auto copy = [&](int offset, const void* all, int bytes) {
      for (int byte = lane_id() * 16; byte < bytes; byte += warp_size * 16) {
        copy_async(shared_address(stage_ + offset + byte),
                   static_cast<const char*>(all) + (number_ * bytes + byte));
      }
    };
    if (number_ >= arguments_.chunks) return;
    copy(0, arguments_.biases, chunk_bias_bytes);
    copy(chunk_bias_bytes, arguments_.weights, arguments_.chunk_bytes);
  }

  /// Into [first or second 8 channels][pixel][8], with zeros for the depthwise layer's
  /// padding.
  __device__ void expand(char* expanded) const {
    const int pixel_bytes = arguments_.halo.pixel_bytes();
    const int lane = lane_id();
    Wide<2> bias;
    load_bias<2>(bias, 0);
    const uint4 first_weights = fragment(0);
    std::uint32_t rows = shared_address(shared_memory()) + lane % 16 * pixel_bytes + lane / 16 * 16;
    const char* flags = shared_memory() + (lane / 4 + 1) * pixel_bytes - 16;
    auto* to = reinterpret_cast<std::uint32_t*>(expanded) + lane;
#pragma unroll 1
    for (int left = arguments_.halo.pixels; left > 0; left -= 2 * 16) {
      Wide<2> sums;
      const auto add_step = [&](int step, const uint4& b, const Wide<2>& before) {
#pragma unroll
        for (int band = 0; band < 2; ++band) {
          Fragment a;
          load_fragment(a, rows + band * 16 * pixel_bytes + step * 32);
          mma_from(&before[band * 8], &sums[band * 8], a, b.x, b.y);
          mma_from(&before[band * 8 + 4], &sums[band * 8 + 4], a, b.z, b.w);
        }
      };
      add_step(0, first_weights, bias);
#pragma unroll 1
      for (int step = 1; step < arguments_.expanding_steps; ++step)
        add_step(step, fragment(step * fragment_bytes), sums);
      std::uint32_t pairs[8];
      activate_and_pack(pairs, sums, arguments_.expanded_activation);
#pragma unroll
      for (int eighth = 0; eighth < 4; ++eighth, flags += 8 * pixel_bytes) {
        const auto inside = *reinterpret_cast<const std::uint32_t*>(flags);
        const int first = eighth / 2 * 4 + eighth % 2;
        to[eighth * warp_size] = pairs[first] & inside;
        to[eighth * warp_size + arguments_.halo.pixels * 4] = pairs[first + 2] & inside;
      }
      rows += 2 * 16 * pixel_bytes;
      to += 4 * warp_size;
    }
    __syncwarp();
  }

  /// The depthwise layer. Its input's second 8 channels lie `side_bytes` after the first.
  __device__ void filter(Fragment (&filtered)[Bands], const char* input, int pixel_bytes,
                         int side_bytes) const {
    const int lane = lane_id();
    const int row_bytes = arguments_.layer.rows.stride * arguments_.halo.row.value() * pixel_bytes;
    const std::uint32_t window =
        shared_address(input) + lane / 8 % 2 * row_bytes + lane % 8 * pixel_bytes;

    // A lane has column lane / 4 at two depths. Its weight goes into the one on the diagonal, if
    // any.
    const auto diagonal = [&](int tap) {
      constexpr int zeros = 0x44;
      const int weight = lane / 8 == lane % 4 ? 0x10 + tap * 0x22 : zeros;
      return lane / 4 % 2 == 0 ? zeros << 8 | weight : weight << 8 | zeros;
    };
    const auto* weights =
        reinterpret_cast<const uint2*>(weights_at(arguments_.expanding_steps * fragment_bytes)) +
        lane / 4;

    Wide<Bands> sums;
    const auto add_pair = [&](int pair, const Wide<Bands>& before) {
      const uint2 words = weights[pair * 8];
      const int tap = lane < 16 ? arguments_.taps[pair][0] : arguments_.taps[pair][1];
#pragma unroll
      for (int i = 0; i < 2 * Bands; ++i) {
        const std::uint32_t word = i % 2 == 0 ? words.x : words.y;
        Fragment a;
        load_fragment(a, window + tap * pixel_bytes + i / 2 * 2 * row_bytes + i % 2 * side_bytes);
        mma_from(&before[i * 4], &sums[i * 4], a, __byte_perm(word, 0, diagonal(0)),
                 __byte_perm(word, 0, diagonal(1)));
      }
    };
    Wide<Bands> bias;
    load_bias<Bands>(bias, 1);
    add_pair(0, bias);
#pragma unroll(Bands < 4 ? 2 : 1)
    for (int pair = 1; pair < arguments_.tap_pairs; ++pair) add_pair(pair, sums);
    activate_and_pack(reinterpret_cast<std::uint32_t(&)[Bands * 4]>(filtered), sums,
                      arguments_.filtered_activation);
  }

  __device__ void project(Sums<Bands, Columns>& sums, const Fragment (&a)[Bands]) const {
#pragma unroll
    for (int column = 0; column < Columns; column += 16) {
      const uint4 b = fragment(arguments_.chunk_bytes - (Columns - column) / 16 * fragment_bytes);
#pragma unroll
      for (int band = 0; band < Bands; ++band)
        mma(&sums.band(band)[column / 2], a[band], {b.x, b.y, b.z, b.w});
    }
  }

 private:
  __device__ const char* weights_at(int byte) const { return stage_ + chunk_bias_bytes + byte; }

  __device__ uint4 fragment(int byte) const {
    return reinterpret_cast<const uint4*>(weights_at(byte))[lane_id()];
  }

  template <int Count>
  __device__ void load_bias(Wide<Count>& sums, int layer) const {
    const auto* pairs = reinterpret_cast<const float2*>(stage_) + layer * 8 + lane_id() % 4;
    const float2 sides[2] = {pairs[0], pairs[4]};
#pragma unroll
    for (int i = 0; i < Count * 8; ++i)
      sums[i] = i % 2 == 0 ? sides[i / 4 % 2].x : sides[i / 4 % 2].y;
  }

  const BlockArguments& arguments_;
  char* stage_;
  int number_;
};

__device__ char* memory_of_warp(const BlockArguments& arguments, int warp) {
  return shared_memory() + arguments.halo.bytes() + warp * arguments.warp_bytes;
}

/// Where a warp leaves its sums, from this lane's first.
__device__ float* sums_of_warp(const BlockArguments& arguments, int warp) {
  return reinterpret_cast<float*>(memory_of_warp(arguments, warp)) + lane_id() * 4;
}

[[maybe_unused]] __device__ Handover<slice_sums> handover_of(const BlockArguments& arguments,
                                                             int slice) {
  char* const start = memory_of_warp(arguments, blockDim.x / warp_size);
  return {start + 16, {shared_address(start)}, slice, arguments.split};
}

/// Adds up one slice of the sums of all warps, and of all blocks of a cluster, and stores it.
template <int Columns>
__device__ void finish_slice(const BlockArguments& arguments, const Pixel& corner, int slice) {
  const Layer& layer = arguments.layer;
  const int height = layer.rows.output.value();
  const int width = layer.columns.output.value();
  const ColumnRange range(layer, 0, Columns, slice * column_group % Columns);
  const Rows<1> rows(layer.output, [&](int /*band*/, int row) {
    const int y = corner.y + slice * column_group / Columns * 2 + row / residual_tile_width;
    const int x = corner.x + row % residual_tile_width;
    return y < height && x < width ? (corner.image * height + y) * width + x : no_pixel;
  });
  SlicedEpilogue<1, column_group> epilogue(layer, rows, range);
  epilogue.prepare();
  Sums<1, column_group> sums;
  sums.start(layer, range, blockIdx.x == 0, nullptr);
  for (int warp = 0; warp < blockDim.x / warp_size; ++warp) {
    Handover<slice_sums>::add_from(sums_of_warp(arguments, warp) + slice * slice_sums * warp_size,
                                   sums.values);
  }
#if __CUDA_ARCH__ >= 900
  if (gridDim.x > 1 && !handover_of(arguments, slice).gather(sums.values)) return;
#endif
  epilogue.finish(sums);
}

template <int Bands, int Columns>
__global__ void __launch_bounds__(inverted_residual_max_warps* warp_size,
                                  Bands* Columns <= 128 ? 2 : 1)
    three_layers(const __grid_constant__ BlockArguments arguments) {
  constexpr int slices = ResidualTile{Bands, Columns}.slices();
  let_next_kernel_start();
  const int order = blockIdx.z * gridDim.y + blockIdx.y;
  if (order >= arguments.tiles) return;
  const Pixel tile = pixel_at(arguments.layer.backwards ? arguments.tiles - 1 - order : order,
                              arguments.down, arguments.across);
  const Pixel corner{tile.image, tile.y * 2 * Bands, tile.x * residual_tile_width};
  const int warp = warp_id();
  const int warps = blockDim.x / warp_size;
  const int all_warps = gridDim.x * warps;
  const int first_chunk = warp * gridDim.x + blockIdx.x;
  char* const expanded = memory_of_warp(arguments, warp);
  const auto chunk_in = [&](int stage, int number) {
    return Chunk<Bands, Columns>(
        arguments, expanded + arguments.expanded_bytes() + stage * arguments.stage_bytes(), number);
  };

  chunk_in(0, first_chunk).fetch();
#if __CUDA_ARCH__ >= 900
  if (gridDim.x > 1) {
    if (threadIdx.x == 0) handover_of(arguments, 0).open(slices);
    __syncthreads();
    synchronise_cluster();
  }
#endif
  await_earlier_kernels();
  load_halo(arguments, corner);
  commit_copies();
  await_copies<0>();
  __syncthreads();

  Sums<Bands, Columns> sums{};
  const bool expands = arguments.expanding_steps > 0;
  for (int number = first_chunk, stage = 0; number < arguments.chunks;
       number += all_warps, stage ^= 1) {
    chunk_in(stage ^ 1, number + all_warps).fetch();
    commit_copies();
    const auto chunk = chunk_in(stage, number);
    if (expands) chunk.expand(expanded);
    Fragment filtered[Bands];
    chunk.filter(filtered, expands ? expanded : shared_memory() + number * chunk_channels * 2,
                 expands ? 16 : arguments.halo.pixel_bytes(),
                 expands ? arguments.halo.pixels * 16 : 16);
    chunk.project(sums, filtered);
    await_copies<0>();
    __syncwarp();
  }

#pragma unroll
  for (int i = 0; i < sums.count; i += 4) {
    store_vector(sums_of_warp(arguments, warp) + i * warp_size,
                 {sums.values[i], sums.values[i + 1], sums.values[i + 2], sums.values[i + 3]});
  }
  __syncthreads();
  for (int slice = warp; slice < slices; slice += warps)
    finish_slice<Columns>(arguments, corner, slice);
}

template <std::size_t... Each>
Entry<BlockArguments> three_layers_for(int tile, std::index_sequence<Each...> /*all tiles*/) {
  const Entry<BlockArguments> entries[] = {
      three_layers<residual_tiles[Each].bands, residual_tiles[Each].columns>...};
  return entries[tile];
}

}  // namespace

Entry<InvertedResidualArguments> inverted_residual(int tile) {
  return three_layers_for(tile,
                          std::make_index_sequence<std::extent_v<decltype(residual_tiles)>>());
}

}  // namespace tercel::cuda
