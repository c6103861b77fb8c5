#include "cpu/backend.h"

#include "base/text.h"
#include "cpu/executor.h"
#include "cpu/isa.h"
#include "cpu/kernels.h"
#include "cpu/layers/chains.h"
#include "cpu/quantized/kernels.h"
#include "ops/along_axis.h"
#include "ops/indexed.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/pool.h"
#include "ops/quantized.h"
#include "ops/resample.h"
#include "ops/roi_align.h"
#include "ops/select_boxes.h"

namespace tercel::cpu {
namespace {

using Compile = std::unique_ptr<CpuKernel> (*)(const Target&, const Node&);

Compile byte_layer_compiler(const Node& node) {
  if (const auto problem = QuantizedProblem::of(node)) {
    if (is_small_depthwise(*problem)) return compile_small_depthwise;
    return problem->is_depthwise() ? compile_through_floats : compile_integer_conv;
  }
  const bool selects = (node.as<Pool>() || node.as<Resample>()) && only_selects(*node.op);
  if (!selects || node.input(0)->rank() != 4) return nullptr;
  return node.as<Pool>() ? compile_byte_pool : compile_through_floats;
}

/// What compiles a node that is not a layer, or null if nothing does.
Compile compiler_of(const Node& node) {
  if (node.as<Pointwise>()) return compile_pointwise;
  if (is_on_integers(node)) return compile_integers;
  if (node.as<Accumulate>()) return compile_accumulate;
  if (node.as<Gather>()) return compile_gather;
  if (node.as<Scatter>()) return compile_scatter;
  if (node.as<Rank>()) return compile_rank;
  if (node.as<FitGrid>()) return compile_fit_grid;
  if (node.as<Sample>()) return compile_sample;
  if (node.as<RoiAlign>()) return compile_roi_align;
  if (node.as<SelectBoxes>()) return compile_select_boxes;
  if (node.input(0)->dtype() == DType::u8) return byte_layer_compiler(node);
  if (node.as<AlongAxis>() || node.as<LogSoftmax>()) return compile_along_axis;
  if (node.as<Attention>()) return compile_attention;
  if (node.as<MatMul>() && node.input(0)->rank() >= 2 && node.input(1)->rank() >= 2) {
    return compile_matmul;
  }
  return nullptr;
}

Target target_for(Index threads, KernelCache& cache, const Options& options) {
  const Instructions best = choose_instructions();
  MatrixUnit tiles = options.matrix_unit.value_or(best.tiles);
  if (!options.rounds_floats) tiles.bf16 = nullptr;
  return {*best.floats, *best.bytes, best.dots, tiles, threads, cache, options.winograd_variant};
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, std::shared_ptr<KernelCache> cache, const Options& options)
      : pool_(threads),
        cache_(std::move(cache)),
        target_(target_for(pool_.threads(), *cache_, options)) {
    traits_.spreads_pixels = true;
    traits_.rounds_floats = target_.tiles.bf16 != nullptr;
    const std::string rounding =
        traits_.rounds_floats ? text(", {}", target_.tiles.bf16->name) : "";
    traits_.name = text("CPU ({}{}, {} thread{})", target_.micro.name, rounding, target_.threads,
                        target_.threads > 1 ? "s" : "");
  }

  const BackendTraits& traits() const override { return traits_; }

  std::size_t accepts(Chain chain) const override {
    if (starts_with_steps_and_reduction(chain)) return 2;
    return compiler_of(*chain.front()) != nullptr ? 1 : fusable_layers(target_, chain);
  }

  bool reads_any_layout(Chain chain) const override {
    const auto quantized = QuantizedProblem::of(*chain.front());
    return quantized ? reads_planes(*quantized) : is_first_layer(*chain.front());
  }

  bool writes_any_layout(Chain chain) const override { return is_last_layer(*chain.front()); }

  /// Keys and values are right factors like those of any product.
  Need input_need(const Node& node, std::size_t index) const override {
    const bool is_factor = node.as<Attention>() != nullptr && (index == 1 || index == 2);
    return is_factor ? Need{Form::matrix, Floats::native} : Backend::input_need(node, index);
  }

  std::unique_ptr<Kernel> compile(Chain chain) override {
    if (starts_with_steps_and_reduction(chain)) return compile_steps_and_reduction(target_, chain);
    const Compile single = compiler_of(*chain.front());
    return single != nullptr ? single(target_, *chain.front()) : compile_layers(target_, chain);
  }

  std::unique_ptr<Executor> create_executor(const Plan& plan) override {
    return make_executor(plan, target_.micro, pool_);
  }

 private:
  ThreadPool pool_;
  std::shared_ptr<KernelCache> cache_;
  Target target_;
  BackendTraits traits_;
};

}  // namespace

std::shared_ptr<Backend> create_backend(int threads, std::shared_ptr<KernelCache> cache,
                                        const Options& options) {
  return std::make_shared<CpuBackend>(threads, std::move(cache), options);
}

}  // namespace tercel::cpu
