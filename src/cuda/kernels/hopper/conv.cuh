#pragma once

// The frame of both Hopper convolutions. A block keeps one range of columns and works through tiles
// of pixels. One thread copies weights and another inputs, each into its own ring; one or two
// warpgroups multiply and store. The weights need not wait for the layer before.
//
// A Reader says how inputs are loaded and multiplied. The depth is counted in its units, each of
// which fills one stage of the input ring:
//   static int units(layer), blocks_in_unit(layer)
//   static void load(arguments, ring, tile, tile_rows, share, in_channel)
//   Reader(arguments, first_row)
//   Operand first_operand(stage), unsigned operand_offset(band, block, step), for `wgmma`
//   std::uint32_t row_address(stage, block, step), for `load_fragment`
//   Pixel place(tile, tile_rows, band, row)
//   Rows rows(tile, tile_rows)
//   void reduce(sums)

#include <utility>

#include "cuda/kernels/handover.cuh"
#include "cuda/kernels/hopper/main_loops.cuh"

namespace tercel::cuda::hopper {

/// The tile that comes `order`th in the whole layer.
__device__ inline int tile_at(const ConvArguments& arguments, int order) {
  return arguments.layer.backwards ? arguments.pixel_tiles - 1 - order : order;
}

template <int Columns>
__device__ void load_weights(const ConvArguments& arguments, Ring ring, int column, int begin,
                             int end) {
  constexpr int bytes = Columns * line_bytes;
  const Layer& layer = arguments.layer;
  const auto source = [&](int block) {
    return static_cast<const char*>(layer.weights) + column * line_bytes +
           block * layer.layout.block_bytes();
  };
  const auto load = [&](int first, int last) {
#pragma unroll 1
    for (int block = first; block < last; ++block, ring.advance()) {
      load_bytes(ring.address(), source(block), bytes, ring.claim(bytes));
    }
  };

  const int fitting = min(end, begin + arguments.weight_stages);
  load(begin, fitting);
  if (arguments.weights_stay) return;

  // While the layer before still runs, bring more of them as far as the L2 cache. Blocks with the
  // same columns share the work.
  constexpr int most_prefetched = most_prefetched_bytes / bytes;
  const int last_prefetched = min(end, fitting + most_prefetched);
  for (int block = fitting + blockIdx.z; block < last_prefetched; block += gridDim.z) {
    prefetch_bytes(source(block), bytes);
  }
  load(fitting, end);
  for (int i = blockIdx.z + gridDim.z; i < arguments.pixel_tiles; i += gridDim.z) load(begin, end);
}

/// Copies a block's bias and scales to shared memory. In the L1 cache, each tile's loads of them
/// would queue behind those of residuals, which miss it.
template <int Columns, Element Input>
__device__ ColumnRange keep_tables(ColumnRange range, float* tables, int warps) {
#pragma unroll 1
  for (int column = threadIdx.x; column < Columns; column += warps * warp_size) {
    tables[column] = range.bias[column];
    if constexpr (Input != Element::f16) tables[Columns + column] = range.scales[column];
  }
  synchronise_first(warps);
  range.bias = tables;
  range.scales = tables + Columns;
  return range;
}

template <template <int, int> class ReaderFor, int Bands, int Columns, Element Input>
__global__ void __launch_bounds__(2 * warpgroup_size +
                                      Tile{Bands, Columns, Input}.copying_threads(),
                                  Tile{Bands, Columns, Input}.resident_blocks())
    conv(const __grid_constant__ ConvArguments arguments) {
  using Reader = ReaderFor<Bands, Columns>;
  constexpr Tile shape{Bands, Columns, Input};
  constexpr bool is_large = shape.is_large();
  let_next_kernel_start();

  const Layer& layer = arguments.layer;
  const int warp = warp_id();
  const int multiplying_warps = (blockDim.x - shape.copying_threads()) / warp_size;
  const int tile_rows = multiplying_warps * Bands * 16;
  const bool is_split = shape.can_split() && gridDim.x > 1;
  const ColumnRange in_memory(layer, blockIdx.y, Columns);
  const Share share(Reader::units(layer), arguments.split);

  char* const input_stages = shared_memory();
  char* const weight_stages = input_stages + arguments.input_stages * arguments.input_stage_bytes;
  char* const handover_space = weight_stages + arguments.weight_stages * Columns * line_bytes;
  auto* const tables = reinterpret_cast<float*>(handover_space + arguments.handover_bytes);
  const std::uint32_t barriers = shared_address(tables) + shape.table_bytes();
  Ring inputs(shared_address(input_stages), barriers, arguments.input_stages,
              arguments.input_stage_bytes);
  Ring weights(shared_address(weight_stages), barriers + Ring::barrier_bytes,
               arguments.weight_stages, Columns * line_bytes, arguments.weights_stay);
  const Handover<shape.sums()> handover(handover_space, {barriers + 2 * Ring::barrier_bytes}, warp,
                                        arguments.split);

  const int warps = static_cast<int>(blockDim.x) / warp_size;
  inputs.open(warp, warps, multiplying_warps);
  weights.open(warps - 1 - warp, warps, multiplying_warps);
  if (is_split && threadIdx.x == 0) handover.open(multiplying_warps);
  __syncthreads();
  if (is_split) synchronise_cluster();

  if (warp >= multiplying_warps) {
    if constexpr (is_large) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (!is_elected()) return;
    if (warp == multiplying_warps) {
      const int blocks = Reader::blocks_in_unit(layer);
      load_weights<Columns>(arguments, weights, in_memory.column, share.begin * blocks,
                            share.end * blocks);
    } else if (warp == multiplying_warps + 1) {
      prefetch_map(arguments.input);
      for (int order = blockIdx.z; order < arguments.pixel_tiles; order += gridDim.z) {
        Reader::load(arguments, inputs, tile_at(arguments, order), tile_rows, share,
                     in_memory.in_channel);
      }
    }
  } else {
    if constexpr (is_large) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const Reader reader(arguments, warp / 4 * Bands * warpgroup_rows + warp % 4 * 16);
    const Turns turns(Input == Element::f32 && multiplying_warps > 4, warp / 4);
    const int units = share.end - share.begin;
    const ColumnRange range = keep_tables<Columns, Input>(in_memory, tables, multiplying_warps);
    const bool runs_straight = shape.can_run_straight() && arguments.runs_straight;
    if (runs_straight) {
      for (int stage = lane_id(); stage < units * Reader::blocks_in_unit(layer); stage += warp_size)
        weights.await_first_data(stage);
      __syncwarp();
    }

    // A small tile of bytes is multiplied sooner than its residual arrives, so that comes a turn
    // early.
    constexpr bool fetches_ahead = Input == Element::u8 && !is_large;
    ByteResiduals<Bands, Columns> upcoming{};
    const auto fetch_residual = [&](int order) {
      if (layer.epilogue.residual == Residual::none || order >= arguments.pixel_tiles) return;
      await_earlier_kernels();
      upcoming.load(layer, reader.rows(tile_at(arguments, order), tile_rows), range);
    };
    if constexpr (fetches_ahead) fetch_residual(blockIdx.z);

    for (int order = blockIdx.z; order < arguments.pixel_tiles; order += gridDim.z) {
      const int tile = tile_at(arguments, order);
      SumsOf<Input, Bands, Columns> sums;
      sums.start(layer, range, blockIdx.x == 0,
                 [&](int band, int row) { return reader.place(tile, tile_rows, band, row); });
      typename decltype(sums)::Finisher epilogue(layer, reader.rows(tile, tile_rows), range);
      await_earlier_kernels();
      if constexpr (fetches_ahead) {
        epilogue.prepare(upcoming);
        fetch_residual(order + gridDim.z);
      } else {
        epilogue.prepare();
      }

      if constexpr (Input == Element::f32) {
        multiply_floats(sums, layer, reader, inputs, weights, turns, units);
      } else {
        pin(sums.values);
        if (runs_straight) {
          multiply_straight<Columns>(sums, arguments, reader, inputs, weights, units);
        } else {
          multiply_in_rings(sums, layer, reader, inputs, weights, units);
        }
        pin(sums.values);
      }

      if (is_split && !handover.gather(sums.values)) return;
      reader.reduce(sums);
      epilogue.finish(sums);
    }
  }
}

template <template <int, int> class ReaderFor, std::size_t... Each>
Entry<ConvArguments> conv_for_tile(int tile, std::index_sequence<Each...> /*all tiles*/) {
  const Entry<ConvArguments> entries[] = {
      conv<ReaderFor, tiles[Each].bands, tiles[Each].columns, tiles[Each].input>...};
  return entries[tile];
}

using AllTiles = std::make_index_sequence<sizeof(tiles) / sizeof(Tile)>;

}  // namespace tercel::cuda::hopper
