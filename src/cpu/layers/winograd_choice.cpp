#include "cpu/layers/winograd_choice.h"

#include <algorithm>
#include <cmath>

#include "cpu/micro/winograd_variants.h"

namespace tercel::cpu {
namespace {

/// Larger tiles save multiplications but have larger weights, which come from memory for each run.
constexpr double memory_bytes_per_cycle = 4;

/// Cycles to transform one vector at one position of a tile.
constexpr double transform_cycles = 3;

/// Cycles of `rows` x `depth` x `vectors` multiplications whose weights are `bytes` in memory.
double product_cycles(double rows, double depth, double vectors, double bytes) {
  constexpr double tile_overhead = 6;  // Starting and storing a tile, in steps of its depth.
  return std::hypot(rows * (depth + tile_overhead) * vectors / 2, bytes / memory_bytes_per_cycle);
}

/// As many tiles as keep their transforms in the L2 cache, but enough to be worth a sweep over
/// weights that are not there.
Index block_tiles(const ConvProblem& problem, Index positions) {
  constexpr Index cached_floats = 64 << 10;
  const Index weights = positions * problem.in_channels * problem.out_channels;
  const Index least = weights > (2 << 20) ? 72 : weights > cached_floats ? 24 : 12;
  const Index per_tile = positions * (problem.in_channels + std::min<Index>(problem.out_channels, 64));
  return std::clamp<Index>(cached_floats / per_tile / 6 * 6, least, 72);
}

}  // namespace

std::optional<WinogradChoice> choose_winograd(const ConvProblem& problem, Index lanes) {
  const Index stride = problem.rows.stride;
  const auto suits = [&](const WindowAxis& axis) {
    return axis.kernel == WinogradVariant::taps && axis.dilation == 1 && axis.stride == stride;
  };
  if (problem.groups != 1 || problem.in_channels < 8) return std::nullopt;
  if (!suits(problem.rows) || !suits(problem.columns)) return std::nullopt;

  const double depth = problem.in_channels;
  const double in_vectors = ceil_div(problem.in_channels, lanes);
  const double vectors = ceil_div(problem.out_channels, lanes);
  const double matrix_bytes = depth * vectors * lanes * sizeof(float);
  double least = product_cycles(problem.output_pixels(), 9 * depth, vectors, 9 * matrix_bytes);
  std::optional<WinogradChoice> best;
  for (int index = 0; index < winograd_variant_count; ++index) {
    const WinogradVariant& variant = winograd_variants[index];
    if (variant.stride != stride) continue;
    const Index tiles = problem.batch * ceil_div(problem.rows.output, variant.outputs) *
                        ceil_div(problem.columns.output, variant.outputs);
    const Index positions = Index{variant.positions} * variant.positions;
    // Fewer than four rows cannot hide the latency of a multiplication.
    const double cycles = product_cycles(std::max<Index>(tiles, 4) * positions, depth, vectors,
                                         variant.weights * variant.weights * matrix_bytes) +
                          tiles * positions * (in_vectors + vectors) * transform_cycles;
    if (cycles >= least) continue;
    least = cycles;
    best = {index, std::min(block_tiles(problem, positions), tiles)};
  }
  return best;
}

}  // namespace tercel::cpu
