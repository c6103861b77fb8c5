#include "cuda/kernels/first_conv.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/packed_layer.h"
#include "ops/pool.h"

namespace tercel::cuda {
namespace {

/// Outputs of the chain, pooled if it pools.
struct OutputTile {
  int height;
  int width;
};

constexpr OutputTile plain_tiles[] = {{4, 8},  {4, 16},  {8, 16}, {4, 32},
                                      {8, 32}, {16, 16}, {16, 32}};
constexpr OutputTile pooled_tiles[] = {{4, 4}, {4, 7},  {4, 8},  {7, 7}, {7, 8},
                                       {8, 8}, {4, 16}, {7, 14}, {8, 16}};

/// The inputs along one axis that `outputs` neighbouring outputs read.
int span(const Sliding& axis, int outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel.value() - 1) * axis.dilation + 1;
}

FirstConvArguments arguments_for(const PackedLayer& packed, const OutputTile& tile) {
  const Shape& output = packed.output.shape();
  FirstConvArguments arguments{.layer = packed.layer,
                               .input = images_of(*packed.node.input(0)->view),
                               .down = Divisor(ceil_div(output[2], tile.height)),
                               .across = Divisor(ceil_div(output[3], tile.width)),
                               .patch_height = tile.height,
                               .patch_width = Divisor(tile.width)};
  if (packed.pool != nullptr) {
    const auto axes = packed.pool->as<Pool>()->window.resolve(packed.node.output()->shape());
    arguments.pools = true;
    arguments.pool_rows = sliding(axes[0]);
    arguments.pool_columns = sliding(axes[1]);
    arguments.pooled_height = tile.height;
    arguments.pooled_width = Divisor(tile.width);
    arguments.patch_height = span(arguments.pool_rows, tile.height);
    arguments.patch_width = Divisor(span(arguments.pool_columns, tile.width));
  }
  arguments.box_width = Divisor(span(packed.layer.columns, arguments.patch_width.value()));
  arguments.box_pixels =
      span(packed.layer.rows, arguments.patch_height) * arguments.box_width.value();
  return arguments;
}

void add_variants(Variants& variants, const SharedLayer& packed, const Gpu& gpu,
                  const OutputTile& tile, int columns) {
  const FirstConvArguments planned = arguments_for(*packed, tile);
  const int stretches = ceil_div(planned.patch_pixels(), first_conv_rows);
  const int patch_bytes = planned.pools ? stretches * first_conv_rows * columns * 2 : 0;
  const int shared_bytes = planned.patch_at(columns) + patch_bytes;
  if (shared_bytes > gpu.block_shared_bytes) return;
  const dim3 grid(packed->problem.batch * planned.down.value() * planned.across.value(),
                  packed->column_tiles(columns));

  int previous = 0;
  for (const int most_warps : {first_conv_max_threads / warp_size, 4}) {
    // As few warps as take the same number of turns. Two are needed to set the taps out.
    const int warps = std::max(ceil_div(stretches, ceil_div(stretches, most_warps)), 2);
    if (std::exchange(previous, warps) == warps) continue;
    variants.push_back({text("first layer {}x{}x{}{}, {} warps", tile.height, tile.width, columns,
                             planned.pools ? " pooled" : "", warps),
                        [=](const Launcher& launcher) {
                          FirstConvArguments arguments = planned;
                          arguments.layer = packed->bound(launcher, columns);
                          arguments.input.data = launcher.address(packed->node.input(0));
                          launcher.launch(first_conv(columns),
                                          {grid, warps * warp_size, shared_bytes}, arguments);
                        }});
  }
}

}  // namespace

Variants first_conv_variants(const SharedLayer& packed, const Gpu& gpu) {
  const std::span<const OutputTile> tiles =
      packed->pool != nullptr ? std::span<const OutputTile>(pooled_tiles) : plain_tiles;
  Variants variants;
  for (const int columns : {64, 32}) {
    if (columns > packed->layer.layout.bundle_columns) continue;
    for (const OutputTile& tile : tiles) add_variants(variants, packed, gpu, tile, columns);
  }
  return variants;
}

}  // namespace tercel::cuda
