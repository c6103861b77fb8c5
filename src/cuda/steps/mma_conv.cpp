#include "cuda/kernels/mma_conv.h"

#include <algorithm>

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/packed_layer.h"

namespace tercel::cuda {
namespace {

/// A multiprocessor is bound by its tensor cores or by its loads, and a block by its latency. This
/// only decides which variants the tuner times, so the constants are round figures for Ampere and
/// Hopper: the first two from the hardware's rates, the others estimates of its latencies.
double estimate_cycles(const MmaTile& tile, int split, int units, Index tiles, const Gpu& gpu) {
  constexpr double products_per_cycle = 1024;  // Four tensor cores, each an m16n8k16 in 8 cycles.
  constexpr double bytes_per_cycle = 32;       // One sector from the L2 cache.
  constexpr double barrier = 100;              // And the first loads of fragments behind it.
  constexpr double trip_to_memory = 600;       // The stages in flight share it.
  constexpr double start_and_end = 1500;       // Of any kernel: about a microsecond.
  constexpr double cluster_handover = 700;     // Two barriers across the cluster,
  constexpr double each_share = 50;            // and adding the sums of each of its blocks.

  // For one tile and one stage.
  const double passes = tile.input == Element::f32 ? 1.5 : 1;  // Three products for 32 floats.
  const double arithmetic =
      passes * tile.taps * tile.rows() * tile.columns() * block_depth / products_per_cycle;
  const double loading = tile.stage_bytes() / bytes_per_cycle;
  const double latency = barrier + trip_to_memory / tile.stages;

  // The tiles that a multiprocessor takes overlap, and an epilogue counts as one more block.
  const auto turns = static_cast<double>(ceil_div(tiles * split, gpu.multiprocessors));
  const double each_block = std::max(turns * std::max(arithmetic, loading), latency);
  return start_and_end + units * each_block + turns * arithmetic / tile.taps +
         (split > 1 ? cluster_handover + each_share * split : 0);
}

bool suits_strips(const PackedLayer& packed) {
  const auto keeps_size = [](const WindowAxis& axis) {
    return axis.stride == 1 && axis.output == axis.input;
  };
  const WindowAxis& across = packed.problem.columns;
  return keeps_size(packed.problem.rows) && keeps_size(across) && across.kernel == 3 &&
         2 * across.dilation <= strip_halo && packed.layer.layout.chunk_channels() == block_depth;
}

void add_candidate(Candidates& candidates, const SharedLayer& packed, const Gpu& gpu, int index,
                   int split) {
  const MmaTile& tile = mma_tiles[index];
  if (!packed->suits(tile.input, tile.warp_columns) || (tile.taps > 1 && !suits_strips(*packed)))
    return;
  const int all_units = packed->layer.layout.blocks() / tile.taps;
  const int units = ceil_div(all_units, split);
  const int column_tiles = packed->column_tiles(tile.columns());
  const int pixel_tiles = ceil_div(packed->layer.pixels, tile.rows());
  const Index tiles = Index{column_tiles} * pixel_tiles;
  if (split > 1 && (!tile.can_split() || !gpu.overlaps_kernels() || split > all_units ||
                    tiles * split > 3 * gpu.multiprocessors)) {
    return;
  }

  // Warps that share the depth add their sums through the same memory.
  const int adding_bytes =
      (tile.warps_deep - 1) * tile.storing_warps() * tile.sums() * warp_size * 4;
  const MmaConvArguments planned{
      .column_tiles = Divisor(column_tiles),
      .pixel_tiles = pixel_tiles,
      .split = Divisor(split),
      .pipeline_bytes =
          std::max(std::min(tile.stages, units) * tile.stage_bytes(), adding_bytes) + line_bytes};
  const int shared_bytes =
      planned.pipeline_bytes + 16 + handover_bytes(split, tile.storing_warps(), tile.sums());
  if (shared_bytes > gpu.block_shared_bytes) return;

  // A cluster lies along x, and the tiles along y, with z for those that y cannot number.
  const Index layers = ceil_div(tiles, longest_minor_axis);
  const Geometry geometry{dim3(split, ceil_div(tiles, layers), layers), tile.threads(),
                          shared_bytes, split};
  candidates.push_back({estimate_cycles(tile, split, units, tiles, gpu),
                        {text("mma {}{}{}x{}x{}{}", packed->name_prefix(),
                              tile.taps > 1 ? "strips " : "", tile.warps_deep, tile.rows(),
                              tile.columns(), split > 1 ? text(", split {}", split) : ""),
                         [=, columns = tile.columns()](const Launcher& launcher) {
                           MmaConvArguments arguments = planned;
                           arguments.layer = packed->bound(launcher, columns);
                           arguments.input = packed->input(launcher);
                           launcher.launch(mma_conv(index), geometry, arguments);
                         }}});
}

}  // namespace

Variants mma_conv_variants(const SharedLayer& packed, const Gpu& gpu) {
  Candidates candidates;
  for (int index = 0; index < std::ssize(mma_tiles); ++index) {
    for (const int split : {1, 2, 3, 4, 6, 8}) add_candidate(candidates, packed, gpu, index, split);
  }
  return shortlist(std::move(candidates), 24);
}

}  // namespace tercel::cuda
