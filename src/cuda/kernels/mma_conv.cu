#include <type_traits>
#include <utility>

#include "cuda/kernels/handover.cuh"
#include "cuda/kernels/mma_conv.h"

namespace tercel::cuda {
namespace {

/// The line of a band that this lane names to `load_fragment`, for the first step of the depth.
__device__ int first_address(int line) { return swizzled(line + lane_id() % 16, lane_id() / 16); }

/// A thread copies the same 16-byte piece of several lines.
template <int Threads>
struct Copying {
  __device__ static int piece() { return static_cast<int>(threadIdx.x % 8); }
  __device__ static int line(int i) { return static_cast<int>(threadIdx.x / 8) + i * Threads / 8; }

  /// The bytes of a piece from `channel` on that the input has.
  __device__ static int bytes_from(const Layer& layer, int channel) {
    return 2 * min(max(layer.in_channels - channel, 0), 8);
  }

  /// Zeros for no bytes. The offset is unsigned, since a tensor of floats may have 2^32 halves.
  __device__ static void copy(std::uint32_t to, int i, const Pixels& input, unsigned pixel,
                              int channel, int bytes) {
    const unsigned offset = bytes > 0 ? pixel * input.stride + channel : 0;
    copy_async(to + swizzled(line(i), piece()), static_cast<const __half*>(input.data) + offset,
               bytes);
  }
};

/// Gathers a block of the input matrix for each stage, for any geometry.
template <int TileRows, int Threads, int Bands>
class TapReader {
 public:
  __device__ TapReader(const MmaConvArguments& arguments, int first_pixel, int first_row,
                       int in_channel)
      : layer_(arguments.layer),
        input_(arguments.input),
        in_channel_(in_channel),
        first_row_(first_row) {
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const int pixel = first_pixel + Own::line(i);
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
    const int depth = place * block_depth + Own::piece() * 8;
    const int tap = depth >> layout.chunk_shift;
    const int channel = in_channel_ + ((chunk - tap) << layout.chunk_shift) + depth;
    const int bytes = tap < layer_.taps ? Own::bytes_from(layer_, channel) : 0;
    const Division step = layer_.columns.kernel.divide(tap);
    const int dy = step.quotient * layer_.rows.dilation;
    const int dx = step.remainder * layer_.columns.dilation;
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const bool inside =
          layer_.rows.contains(top_[i] + dy) && layer_.columns.contains(left_[i] + dx);
      Own::copy(to, i, input_, corner_[i] + dy * layer_.columns.input + dx, channel,
                inside ? bytes : 0);
    }
  }

  __device__ std::uint32_t band_address(std::uint32_t stage, int /*block*/, int /*tap*/,
                                        int band) const {
    return stage + first_address(first_row_) + band * 16 * line_bytes;
  }

 private:
  using Own = Copying<Threads>;
  static constexpr int lines = TileRows * 8 / Threads;
  static_assert(lines * Threads == TileRows * 8);

  const Layer& layer_;
  const Pixels& input_;
  int in_channel_;
  int first_row_;
  int top_[lines];
  int left_[lines];
  int corner_[lines];
};

/// For layers that keep the image's size. Successive outputs then read successive pixels, so one
/// strip of those serves a row of three taps, each a few lines further on. That is a third of the
/// loads. Where a tap lies outside the image, the lane names a line of zeros instead.
template <int TileRows, int Threads, int Bands>
class StripReader {
 public:
  __device__ StripReader(const MmaConvArguments& arguments, int first_pixel, int first_row,
                         int in_channel)
      : layer_(arguments.layer),
        input_(arguments.input),
        channel_(in_channel + Own::piece() * 8),
        first_row_(first_row),
        corner_(first_pixel - layer_.rows.pad * layer_.columns.input - layer_.columns.pad) {
    char* const zeros = shared_memory() + arguments.pipeline_bytes - line_bytes;
    if (threadIdx.x < line_bytes / 4) reinterpret_cast<int*>(zeros)[threadIdx.x] = 0;
    zeros_ = shared_address(zeros);
#pragma unroll
    for (int band = 0; band < Bands; ++band) {
      const Pixel at = pixel_at(first_pixel + first_row + band * 16 + lane_id() % 16,
                                layer_.rows.output, layer_.columns.output);
      top_[band] = layer_.rows.start(at.y);
      left_[band] = layer_.columns.start(at.x);
    }
  }

  __device__ void copy(std::uint32_t to, int block) const {
    const int channel = channel_ + layer_.layout.chunk_blocks.divide(block).quotient * block_depth;
    const int bytes = Own::bytes_from(layer_, channel);
    const int first = corner_ + rows_down(block) * layer_.columns.input;
#pragma unroll
    for (int i = 0; i <= TileRows * 8 / Threads; ++i) {
      if (i == TileRows * 8 / Threads && Own::line(0) >= strip_halo) break;
      const unsigned pixel = first + Own::line(i);
      Own::copy(to, i, input_, pixel, channel, pixel < layer_.pixels ? bytes : 0);
    }
  }

  __device__ std::uint32_t band_address(std::uint32_t stage, int block, int tap, int band) const {
    const int dx = tap * layer_.columns.dilation;
    const bool inside = layer_.rows.contains(top_[band] + rows_down(block)) &&
                        layer_.columns.contains(left_[band] + dx);
    const int address = first_address(first_row_ + dx) + band * 16 * line_bytes;
    return inside ? stage + address : zeros_ + address % line_bytes;
  }

 private:
  using Own = Copying<Threads>;

  __device__ int rows_down(int block) const {
    return layer_.layout.chunk_blocks.divide(block).remainder / 3 * layer_.rows.dilation;
  }

  const Layer& layer_;
  const Pixels& input_;
  int channel_;
  int first_row_;
  int corner_;
  std::uint32_t zeros_;
  int top_[Bands];
  int left_[Bands];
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

/// Brings the weights of blocks [first, last) of the depth as far as the L2 cache. The `turns`
/// blocks with the same columns share the work.
template <int Columns, int Threads>
__device__ void prefetch_weights(const Layer& layer, int column, int first, int last, int turn,
                                 int turns) {
  constexpr int most_blocks = most_prefetched_bytes / (Columns * line_bytes);
  const int thread = static_cast<int>(threadIdx.x);
  const char* from =
      static_cast<const char*>(layer.weights) + (column + thread % Columns) * line_bytes;
#pragma unroll 1
  for (int block = first + turn + thread / Columns * turns; block < min(last, first + most_blocks);
       block += Threads / Columns * turns) {
    prefetch(from + block * layer.layout.block_bytes());
  }
}

/// Where a warp's rows and columns lie in a stage. Steps are 32 bytes of the depth.
template <int Bands>
struct WarpLines {
  std::uint32_t bands[Bands];
  std::uint32_t weights;

  __device__ std::uint32_t row_address(int band, int step) const { return bands[band] ^ step * 32; }

  __device__ void load_weights(Fragment& to, int column, int step) const {
    const int lane = lane_id();
    load_fragment(to, weights + swizzled(lane / 16 * 8 + lane % 8, step * 2 + lane / 8 % 2) +
                          column * line_bytes);
  }
};

/// What a warp multiplies in one step. Each is loaded while the one before it is multiplied.
template <int Bands, int Columns>
struct Operands {
  Fragment a[Bands];
  Fragment b[Columns / 16];

  __device__ Operands(const WarpLines<Bands>& lines, int step) {
#pragma unroll
    for (int band = 0; band < Bands; ++band) load_fragment(a[band], lines.row_address(band, step));
#pragma unroll
    for (int i = 0; i < Columns / 16; ++i) lines.load_weights(b[i], i * 16, step);
  }

  template <class WarpSums>
  __device__ void add_to(WarpSums& sums) const {
#pragma unroll
    for (int i = 0; i < Columns / 16; ++i) {
#pragma unroll
      for (int band = 0; band < Bands; ++band) mma(&sums.band(band)[i * 8], a[band], b[i]);
    }
  }
};

/// sums += a b for `Pairs` pairs of steps of floats, from `first` on.
template <int Pairs, bool Rounds, int Bands, int Columns>
__device__ void multiply_floats(FloatSums<Bands, Columns>& sums, const WarpLines<Bands>& lines,
                                int first) {
  SplitRows<Pairs> a[Bands];
#pragma unroll
  for (int band = 0; band < Bands; ++band)
    a[band].load([&](int step) { return lines.row_address(band, first + step); });
#pragma unroll
  for (int column = 0; column < Columns; column += 16) {
    Fragment leading[Pairs];
    Fragment trailing[Pairs];
#pragma unroll
    for (int i = 0; i < Pairs; ++i) {
      lines.load_weights(leading[i], column, first + 2 * i);
      if (!Rounds) lines.load_weights(trailing[i], column, first + 2 * i + 1);
    }
#pragma unroll
    for (int band = 0; band < Bands; ++band) {
      float products[8] = {};
#pragma unroll
      for (int i = 0; i < Pairs && !Rounds; ++i) {
        mma(products, a[band].trailing[i], leading[i]);
        mma(products, a[band].leading[i], trailing[i]);
      }
#pragma unroll
      for (int i = 0; i < Pairs; ++i) mma(products, a[band].leading[i], leading[i]);
      a[band].add_to(&sums.band(band)[column / 2], products);
    }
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
__global__ void __launch_bounds__(tile_numbered<Index>.threads(),
                                  tile_numbered<Index>.resident_blocks())
    conv(const __grid_constant__ MmaConvArguments arguments) {
  constexpr MmaTile tile = tile_numbered<Index>;
  constexpr int stages = tile.stages;
  constexpr int bands = tile.bands;
  constexpr int stage_bytes = tile.stage_bytes();
  constexpr int taps = tile.taps;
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
  const Share share(layer.layout.blocks() / taps, arguments.split);
  const int units = share.end - share.begin;
  const auto block_of = [&](int unit) { return (share.begin + unit) * taps; };
  const std::uint32_t pipeline = shared_address(shared_memory());
  const auto weights_in = [](std::uint32_t stage, int tap) {
    constexpr MmaTile shape = tile_numbered<Index>;
    return stage + shape.input_bytes() + tap * shape.columns() * line_bytes;
  };
  const auto fetch_weights = [&](std::uint32_t stage, int unit) {
    constexpr MmaTile shape = tile_numbered<Index>;
#pragma unroll
    for (int tap = 0; tap < taps; ++tap) {
      copy_weights<shape.columns(), shape.threads()>(weights_in(stage, tap), layer,
                                                     block_range.column, block_of(unit) + tap);
    }
  };

  for (int i = 0; i < min(stages, units); ++i) fetch_weights(pipeline + i * stage_bytes, i);
  using Reader = std::conditional_t<taps == 1, TapReader<tile.rows(), tile.threads(), bands>,
                                    StripReader<tile.rows(), tile.threads(), bands>>;
  const Reader inputs(arguments, first_pixel, first_row, range.in_channel);
  SumsOf<tile.input, bands, tile.warp_columns> sums;
  sums.start(layer, range, blockIdx.x == 0 && first_step == 0, [&](int band, int row) {
    return pixel_at(first_pixel + first_row + band * 16 + row, layer.rows.output,
                    layer.columns.output);
  });
  const Rows<bands> rows(layer.output, [&](int band, int row) {
    const int pixel = first_pixel + first_row + band * 16 + row;
    return pixel < layer.pixels && first_step == 0 ? pixel : no_pixel;
  });

#if __CUDA_ARCH__ >= 900
  // The layer before may still run, and leave the memory idle.
  prefetch_weights<tile.columns(), tile.threads()>(layer, block_range.column, block_of(stages),
                                                   block_of(units), order, arguments.pixel_tiles);
  const bool is_split = tile.can_split() && gridDim.x > 1;
  const Handover<tile.sums()> handover(shared_memory() + arguments.pipeline_bytes + 16,
                                       {pipeline + arguments.pipeline_bytes}, warp,
                                       arguments.split);
  if (is_split) {
    if (threadIdx.x == 0) handover.open(tile.storing_warps());
    __syncthreads();
    synchronise_cluster();
  }
#endif

  await_earlier_kernels();
#pragma unroll 1
  for (int i = 0; i < stages; ++i) {
    if (i < units) inputs.copy(pipeline + i * stage_bytes, block_of(i));
    commit_copies();
  }
  typename decltype(sums)::Finisher epilogue(layer, rows, range);
  epilogue.prepare();

  std::uint32_t stage = pipeline;
  const auto lines_of = [&](int unit, int tap) {
    WarpLines<bands> lines{{}, weights_in(stage, tap) + first_column * line_bytes};
#pragma unroll
    for (int band = 0; band < bands; ++band)
      lines.bands[band] = inputs.band_address(stage, block_of(unit), tap, band);
    return lines;
  };
  // Once every warp has read a stage, the block moves on, and the stage can be filled again.
  const auto leave_stage = [&] {
    await_copies<stages - 2>();
    __syncthreads();
    const std::uint32_t left = stage;
    stage = stage + stage_bytes == pipeline + stages * stage_bytes ? pipeline : stage + stage_bytes;
    return left;
  };
  const auto refill = [&](std::uint32_t left, int unit) {
    if (unit + stages < units) {
      inputs.copy(left, block_of(unit + stages));
      fetch_weights(left, unit + stages);
    }
    commit_copies();
  };

  await_copies<stages - 1>();
  __syncthreads();
  if constexpr (tile.input == Element::f32) {
    for (int unit = 0; unit < units; ++unit) {
      if (layer.rounds_floats) {
        multiply_floats<2 / tile.warps_deep, true>(sums, lines_of(unit, 0), 2 * first_step);
      } else {
        multiply_floats<2 / tile.warps_deep, false>(sums, lines_of(unit, 0), 2 * first_step);
      }
      refill(leave_stage(), unit);
    }
  } else {
    using Step = Operands<bands, tile.warp_columns>;
    Step current(lines_of(0, 0), first_step);
    for (int unit = 0;; ++unit) {
#pragma unroll
      for (int i = tile.warps_deep; i < 4 * taps; i += tile.warps_deep) {
        const Step next(lines_of(unit, i / 4), first_step + i % 4);
        current.add_to(sums);
        current = next;
      }
      if (unit + 1 == units) break;
      const std::uint32_t left = leave_stage();
      const Step next(lines_of(unit + 1, 0), first_step);
      current.add_to(sums);
      current = next;
      refill(left, unit);
    }
    current.add_to(sums);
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
