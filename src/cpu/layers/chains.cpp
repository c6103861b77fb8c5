#include "cpu/layers/chains.h"

#include "cpu/layers/stage.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/resample.h"

namespace tercel::cpu {
namespace {

/// Tensors up to this many floats pass from one layer to the next through the L2 cache anyway.
constexpr Index small_tensor = 64 << 10;

bool is_layer(const Node& node) {
  if (!node.as<Pool>() && !node.as<Resample>()) return ConvProblem::of(node).has_value();
  return node.input(0)->rank() == 4 && is_kernel_float(node.input(0)->dtype());
}

/// Whether it asks for the rows of its input in order, as a ring needs.
bool reads_downwards(const Resample& op) {
  return std::ranges::is_sorted(op.rows, {}, &ResampleTap::low) &&
         std::ranges::is_sorted(op.rows, {}, &ResampleTap::high) &&
         std::ranges::all_of(op.rows, [](const ResampleTap& tap) { return tap.low <= tap.high; });
}

/// Whether `reader` should take the rows of `writer` as they are made.
bool should_follow(const Node& writer, const Node& reader, Index threads) {
  if (!writer.as<Conv>() || !is_layer(reader)) return false;
  const ConvProblem first = ConvProblem::of(writer).value();
  // Each band of rows sweeps over all the weights.
  if (writer.output()->size() / first.batch <= small_tensor) return false;
  if (first.weights.size() > small_tensor) return false;

  // Thin strips would be mostly edges, which are computed twice.
  if (first.batch * first.rows.output < 6 * threads) return false;

  if (reader.as<Pool>()) return true;
  if (const auto* resample = reader.as<Resample>())
    return !is_last_layer(reader) && reads_downwards(*resample);
  if (!reader.as<Conv>()) return false;
  const ConvProblem second = ConvProblem::of(reader).value();
  if (second.is_depthwise()) return true;
  return first.is_depthwise() && second.is_one_by_one() && second.weights.size() <= small_tensor;
}

}  // namespace

std::size_t fusable_layers(const Target& target, Chain chain) {
  if (!is_layer(*chain.front())) return 0;
  std::size_t count = 1;
  while (count < chain.size() && should_follow(*chain[count - 1], *chain[count], target.threads))
    ++count;
  return count;
}

bool is_first_layer(const Node& node) {
  if (!is_layer(node) || node.input(0)->dtype() != DType::f32) return false;
  if (node.as<Resample>()) return node.input(0)->shape()[1] <= thin_channels;
  if (!node.as<Conv>()) return false;
  const std::optional<ConvProblem> problem = ConvProblem::of(node);
  return problem && problem->in_channels <= thin_channels && !problem->is_depthwise();
}

bool is_last_layer(const Node& node) {
  return node.as<Resample>() && is_layer(node) && !is_first_layer(node) &&
         node.output()->is_output();
}

std::unique_ptr<CpuKernel> compile_layers(const Target& target, Chain chain) {
  const Node& first = *chain.front();
  if (first.as<Resample>()) {
    const View& output = first.output()->view.value();
    if (output.dtype != DType::f32 || !pixel_stride(output, 1))
      return compile_resample_to_planes(target, first);
  }
  return chain.size() == 1 ? compile_whole(target, first) : compile_banded(target, chain);
}

}  // namespace tercel::cpu
