#include <utility>

#include "cuda/kernels/handover.cuh"
#include "cuda/kernels/mma_conv.h"

namespace tercel::cuda {
namespace {

/// Gathers blocks of the input matrix. A thread copies the same 16-byte piece of several lines.
template <int TileRows, int Threads>
class InputCopier {
 public:
  __device__ InputCopier(const MmaConvArguments& arguments, int first_pixel, int in_channel)
      : layer_(arguments.layer), input_(arguments.input), in_channel_(in_channel) {
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const int pixel = first_pixel + line(i);
      const Pixel at = pixel_at(pixel, layer_.rows.output, layer_.columns.output);
      constexpr int far_outside = -(1 << 30);
      const int top = layer_.rows.start(at.y);
      left_[i] = layer_.columns.start(at.x);
      corner_[i] = (at.image * layer_.rows.input + top) * layer_.columns.input + left_[i];
      top_[i] = pixel < layer_.pixels ? top : far_outside;
    }
  }

  __device__ void copy(std::uint32_t to, int block) const {
    const WeightLayout& layout = layer_.layout;
    const auto [chunk, place] = layout.chunk_blocks.divide(block);
    const int depth = place * block_depth + piece() * 8;
    const int tap = depth >> layout.chunk_shift;
    const int channel = in_channel_ + ((chunk - tap) << layout.chunk_shift) + depth;
    const int bytes = tap < layer_.taps ? 2 * min(max(layer_.in_channels - channel, 0), 8) : 0;
    const Division step = layer_.columns.kernel.divide(tap);
    const int dy = step.quotient * layer_.rows.dilation;
    const int dx = step.remainder * layer_.columns.dilation;
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const bool inside =
          bytes > 0 && layer_.rows.contains(top_[i] + dy) && layer_.columns.contains(left_[i] + dx);
      const int offset = (corner_[i] + dy * layer_.columns.input + dx) * input_.stride + channel;
      copy_async(to + swizzled(line(i), piece()),
                 static_cast<const __half*>(input_.data) + (inside ? offset : 0),
                 inside ? bytes : 0);
    }
  }

 private:
  static constexpr int lines = TileRows * 8 / Threads;
  static_assert(lines * Threads == TileRows * 8);

  __device__ static int piece() { return static_cast<int>(threadIdx.x % 8); }
  __device__ static int line(int i) { return static_cast<int>(threadIdx.x / 8) + i * Threads / 8; }

  const Layer& layer_;
  const Pixels& input_;
  int in_channel_;
  int top_[lines];
  int left_[lines];
  int corner_[lines];
};

template <int Columns, int Threads>
__device__ void copy_weights(std::uint32_t to, const Layer& layer, int column, int block) {
  const char* from = static_cast<const char*>(layer.weights) + column * line_bytes +
                     block * layer.layout.block_bytes();
#pragma unroll
  for (int i = 0; i < Columns * 8 / Threads; ++i) {
    const int byte = (i * Threads + static_cast<int>(threadIdx.x)) * 16;
    copy_async(to + byte, from + byte);
  }
}

/// sums += a b for one step of 32 bytes along the depth. `lines` are the warp's columns in a block
/// of weights in shared memory.
template <int Columns, class WarpSums, int Bands>
__device__ void multiply_step(WarpSums& sums, const Fragment (&a)[Bands], std::uint32_t lines,
                              int step) {
  const int lane = lane_id();
  const std::uint32_t first = lines + swizzled(lane / 16 * 8 + lane % 8, step * 2 + lane / 8 % 2);
#pragma unroll
  for (int column = 0; column < Columns; column += 16) {
    Fragment b;
    load_fragment(b, first + column * line_bytes);
#pragma unroll
    for (int band = 0; band < Bands; ++band) mma(&sums.band(band)[column / 2], a[band], b);
  }
}

/// Adds the sums of warps that took different steps of the depth, into the first of them.
template <class Sum, int Count>
__device__ void add_across_warps(Sum (&sums)[Count], int warp, int storing_warps, int all_warps) {
  const auto slot = [&](int of) {
    return reinterpret_cast<float*>(shared_memory()) + (of - storing_warps) * Count * warp_size +
           lane_id() * 4;
  };
  __syncthreads();
  if (warp >= storing_warps) {
#pragma unroll
    for (int i = 0; i < Count; i += 4) {
      *reinterpret_cast<Vector<Sum, 4>*>(slot(warp) + i * warp_size) = {
          {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]}};
    }
  }
  __syncthreads();
  if (warp >= storing_warps) return;
  for (int other = warp + storing_warps; other < all_warps; other += storing_warps) {
    Handover<Count>::add_from(slot(other), sums);
  }
}

template <int Index>
constexpr MmaTile tile_numbered = mma_tiles[Index];

template <int Index>
__global__ void __launch_bounds__(tile_numbered<Index>.threads())
    conv(const __grid_constant__ MmaConvArguments arguments) {
  constexpr MmaTile tile = tile_numbered<Index>;
  constexpr int stages = tile.stages;
  constexpr int bands = tile.bands;
  constexpr int stage_bytes = tile.stage_bytes();
  constexpr int input_bytes = tile.rows() * line_bytes;
  let_next_kernel_start();

  const Layer& layer = arguments.layer;
  const auto [order, column_tile] =
      arguments.column_tiles.divide(blockIdx.z * gridDim.y + blockIdx.y);
  if (order >= arguments.pixel_tiles) return;
  const int first_pixel =
      (layer.backwards ? arguments.pixel_tiles - 1 - order : order) * tile.rows();
  const int warp = warp_id();
  const int first_column = warp % tile.warps_across * tile.warp_columns;
  const int first_row = warp / tile.warps_across % tile.warps_down * bands * 16;
  const int first_step = warp / tile.storing_warps();
  const ColumnRange block_range(layer, column_tile, tile.columns());
  const ColumnRange range(layer, column_tile, tile.columns(), first_column);
  const Share share(layer.layout.blocks());
  const int blocks = share.end - share.begin;
  const std::uint32_t pipeline = shared_address(shared_memory());

  for (int i = 0; i < min(stages - 1, blocks); ++i) {
    copy_weights<tile.columns(), tile.threads()>(pipeline + i * stage_bytes + input_bytes, layer,
                                                 block_range.column, share.begin + i);
  }
  const InputCopier<tile.rows(), tile.threads()> inputs(arguments, first_pixel, range.in_channel);
  SumsOf<tile.on_bytes, bands, tile.warp_columns> sums;
  sums.start(layer, range, blockIdx.x == 0 && first_step == 0, [&](int band, int row) {
    return pixel_at(first_pixel + first_row + band * 16 + row, layer.rows.output,
                    layer.columns.output);
  });
  const Rows<bands> rows([&](int band, int row) {
    const int pixel = first_pixel + first_row + band * 16 + row;
    return pixel < layer.pixels && first_step == 0 ? pixel : no_pixel;
  });

#if __CUDA_ARCH__ >= 900
  const bool is_split = tile.can_split() && gridDim.x > 1;
  const Handover<tile.sums()> handover(shared_memory() + arguments.pipeline_bytes + 16,
                                       {pipeline + arguments.pipeline_bytes}, warp);
  if (is_split) {
    if (threadIdx.x == 0) handover.open(tile.storing_warps());
    __syncthreads();
    synchronise_cluster();
  }
#endif

  await_earlier_kernels();
#pragma unroll 1
  for (int i = 0; i < stages - 1; ++i) {
    if (i < blocks) inputs.copy(pipeline + i * stage_bytes, share.begin + i);
    commit_copies();
  }
  typename decltype(sums)::Finisher epilogue(layer, rows, range);
  epilogue.prepare();

  std::uint32_t stage = pipeline;
  std::uint32_t spare_stage = pipeline + (stages - 1) * stage_bytes;
  for (int block = 0; block < blocks; ++block) {
    await_copies<stages - 2>();
    __syncthreads();
    if (const int ahead = share.begin + block + stages - 1; ahead < share.end) {
      inputs.copy(spare_stage, ahead);
      copy_weights<tile.columns(), tile.threads()>(spare_stage + input_bytes, layer,
                                                   block_range.column, ahead);
    }
    commit_copies();

#pragma unroll
    for (int i = 0; i < 4; i += tile.warps_deep) {
      const int step = first_step + i;
      const std::uint32_t row =
          stage + swizzled(first_row + lane_id() % 16, step * 2 + lane_id() / 16);
      Fragment a[bands];
#pragma unroll
      for (int band = 0; band < bands; ++band) load_fragment(a[band], row + band * 16 * line_bytes);
      multiply_step<tile.warp_columns>(sums, a, stage + input_bytes + first_column * line_bytes,
                                       step);
    }
    spare_stage = stage;
    stage = stage + stage_bytes == pipeline + stages * stage_bytes ? pipeline : stage + stage_bytes;
  }

  if constexpr (tile.warps_deep > 1) {
    add_across_warps(sums.values, warp, tile.storing_warps(), tile.threads() / warp_size);
    if (first_step > 0) return;
  }
#if __CUDA_ARCH__ >= 900
  if (is_split && !handover.gather(sums.values)) return;
#endif
  epilogue.finish(sums);
}

template <std::size_t... Each>
Entry<MmaConvArguments> conv_for_tile(int tile, std::index_sequence<Each...> /*all tiles*/) {
  const Entry<MmaConvArguments> entries[] = {conv<Each>...};
  return entries[tile];
}

}  // namespace

Entry<MmaConvArguments> mma_conv(int tile) {
  return conv_for_tile(tile, std::make_index_sequence<sizeof(mma_tiles) / sizeof(MmaTile)>());
}

}  // namespace tercel::cuda
