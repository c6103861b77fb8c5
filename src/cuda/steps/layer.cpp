// Which kernels run a Conv, a QuantizedConv or a Linear, and what they can take with it.

#include <algorithm>

#include "cuda/kernels/first_conv.h"
#include "cuda/steps/packed_layer.h"
#include "cuda/steps/steps.h"
#include "gpu/families.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/quantized.h"

namespace tercel::cuda {
namespace {

/// One channel under a large window is the smallest case of it, and far from a matrix product.
bool runs_as_depthwise(const QuantizedProblem& problem) {
  return problem.is_depthwise() ||
         (problem.in_channels * problem.out_channels == 1 && problem.taps() > first_conv_max_taps &&
          !problem.grids.input.has_bytes());
}

/// Blocks lie side by side along the grid's y axis, each with at least so many channels.
bool fits_grid(const ConvProblem& problem) {
  const Index block_channels = problem.groups == 1 ? column_group : 8;
  return problem.is_depthwise() || problem.out_channels <= longest_minor_axis * block_channels;
}

bool takes_pool(const QuantizedProblem& problem, const Node& next, const Target& target) {
  const auto* pool = next.as<Pool>();
  if (pool == nullptr || pool->kind != PoolKind::max || pool->pads_are_zeros) return false;
  if (runs_as_depthwise(problem)) return false;
  const std::vector<WindowAxis> axes = pool->window.resolve(next.input(0)->shape());
  if (problem.epilogue.residual != Residual::none || !keeps_order(problem.epilogue.activation))
    return false;
  if (is_first_layer(problem, target)) {
    return std::ranges::all_of(axes, [&](const WindowAxis& axis) {
      return (axis.kernel == 2 || axis.kernel == 3) && axis.kernel == axes[0].kernel &&
             axis.stride == 2 && axis.dilation == 1;
    });
  }
  const bool halves = std::ranges::all_of(axes, [](const WindowAxis& axis) {
    return axis.kernel == 2 && axis.stride == 2 && axis.dilation == 1 && axis.pad_begin == 0 &&
           axis.output == axis.input / 2;
  });
  return halves && target.use_hopper && hopper_conv_pools(problem, target);
}

/// For a chain that has been accepted.
bool is_inverted_residual(Chain chain) { return chain.size() > 1 && chain.back()->as<Conv>(); }

/// A first layer multiplies floats, so it can as well round the picture to its grid itself.
bool quantizes_picture(Chain chain, const Target& target) {
  const auto* layer = chain.size() > 1 ? chain[1]->as<QuantizedConv>() : nullptr;
  if (layer == nullptr || !Quantize(layer->grids.input).is_spelled_by(*chain.front())) return false;
  const std::optional<QuantizedProblem> problem = problem_of(*chain[1]);
  return problem && is_first_layer(*problem, target) && !runs_as_depthwise(*problem) &&
         layer_accepts(chain.subspan(1), target) > 0;
}

/// Without the steps that quantise its picture, if it has any.
Chain from_layer_on(Chain chain) { return is_layer(*chain.front()) ? chain : chain.subspan(1); }

}  // namespace

bool is_layer_chain(Chain chain, const Target& target) {
  return is_layer(*chain.front()) || quantizes_picture(chain, target);
}

std::size_t layer_accepts(Chain chain, const Target& target) {
  if (!is_layer(*chain.front())) return 1 + layer_accepts(chain.subspan(1), target);
  if (const std::size_t length = inverted_residual_accepts(chain, target)) return length;
  const std::optional<QuantizedProblem> problem = problem_of(*chain.front());
  if (!problem || !fits_grid(*problem) || !suits_epilogue(problem->epilogue.activation.kind))
    return 0;
  const bool is_conv = chain.front()->as<Linear>() == nullptr;
  return is_conv && chain.size() > 1 && takes_pool(*problem, *chain[1], target) ? 2 : 1;
}

bool layer_reads_any_layout(Chain chain, const Target& target) {
  chain = from_layer_on(chain);
  return !is_inverted_residual(chain) && is_first_layer(problem_of(*chain.front()).value(), target);
}

bool layer_writes_any_layout(Chain chain, const Target& target) {
  chain = from_layer_on(chain);
  if (is_inverted_residual(chain)) return true;
  const QuantizedProblem problem = problem_of(*chain.front()).value();
  return chain.size() == 1 && chain.front()->output()->rank() <= 4 && !runs_as_depthwise(problem) &&
         !is_first_layer(problem, target);
}

Variants layer_variants(Chain chain, Target& target) {
  const Value* input = chain.front()->input(0);
  chain = from_layer_on(chain);
  if (is_inverted_residual(chain)) return inverted_residual_variants(chain, target);
  const QuantizedProblem problem = problem_of(*chain.front()).value();
  if (runs_as_depthwise(problem)) return depthwise_variants(*chain.front(), problem, target);
  if (is_first_layer(problem, target)) return first_conv_variants(input, chain, problem, target);
  const auto packed = std::make_shared<const PackedLayer>(chain, problem, target);
  Variants variants = target.use_hopper ? hopper_conv_variants(packed, target.gpu) : Variants();
  if (packed->pool != nullptr) return variants;
  // On Hopper `mma.sync` still wins some of the smallest layers, where all that counts is latency.
  constexpr std::size_t beside_wgmma = 6;
  Variants portable = mma_conv_variants(packed, target.gpu);
  if (!variants.empty()) portable.resize(std::min(portable.size(), beside_wgmma));
  variants.insert(variants.end(), portable.begin(), portable.end());
  return variants;
}

}  // namespace tercel::cuda
