#include "cuda/backend.h"

#include <random>

#include "base/error.h"
#include "base/strings.h"
#include "cuda/executor.h"
#include "cuda/kernels/hopper/conv.h"
#include "cuda/steps/steps.h"
#include "cuda/workspace.h"
#include "gpu/families.h"
#include "gpu/tuner.h"

namespace tercel::cuda {
namespace {

constexpr int stream_lanes = 8;

bool hopper_is_allowed() {
  const std::string_view isa = environment("TERCEL_CUDA_ISA");
  if (isa.empty() || isa == "sm_90") return true;
  if (isa != "sm_80") fail("TERCEL_CUDA_ISA is '{}'; use sm_80 or sm_90", isa);
  return false;
}

using Planner = std::function<Variants(const Node&, Target&)>;

Planner for_any_gpu(Variants (*variants)(const Node&)) {
  return [variants](const Node& node, Target& /*target*/) { return variants(node); };
}

/// What lists the variants for a node that always runs alone, or null if no kernel takes it.
Planner planner_of(const Node& node) {
  const auto grid_has_rows = [&] { return node.input(0)->shape()[0] <= longest_minor_axis; };
  switch (family_of(node)) {
    case Family::pointwise: return for_any_gpu(pointwise_variants);
    case Family::integers: return for_any_gpu(integer_variants);
    case Family::accumulate: return for_any_gpu(accumulate_variants);
    case Family::gather: return for_any_gpu(gather_variants);
    case Family::scatter: return for_any_gpu(scatter_variants);
    case Family::rank: return rank_variants;
    case Family::sample: return for_any_gpu(sample_variants);
    case Family::fit_grid: return grid_has_rows() ? fit_grid_variants : Planner();
    case Family::resample: return resample_variants;
    case Family::pool: return pool_variants;
    case Family::matmul: return matmul_variants;
    case Family::attention: return attention_fits(node) ? attention_variants : Planner();
    case Family::select_boxes:
      return grid_has_rows() ? for_any_gpu(select_boxes_variants) : nullptr;
    case Family::along_axis:
    case Family::layer:
    case Family::none: break;
  }
  return nullptr;
}

class GraphTimer final : public Timer {
 public:
  GraphTimer(const Gpu& gpu, const Plan& plan) : workspace_(gpu, plan) {
    workspace_.move_inputs_apart();
    workspace_.fill(small_number_byte);
  }

  double seconds(std::size_t first, std::size_t last, int copies, int launches) override {
    return workspace_.time(workspace_.record(first, last, copies), launches);
  }

 private:
  Workspace workspace_;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(Gpu gpu, DType dtype, std::shared_ptr<KernelCache> cache, Options options)
      : cache_(std::move(cache)), options_(options) {
    traits_ = {gpu.name, dtype, 16 / size_of(dtype), stream_lanes};
    traits_.copies_inputs = true;
    target_.use_hopper =
        gpu.capability == 90 && options.use_hopper && hopper::is_built() && hopper_is_allowed();
    target_.gpu = std::move(gpu);
    target_.dtype = dtype;
    target_.rounds_floats = traits_.rounds_floats = options.rounds_floats;
  }

  const BackendTraits& traits() const override { return traits_; }

  std::size_t accepts(Chain chain) const override {
    if (is_layer_chain(chain, target_)) return layer_accepts(chain, target_);
    if (is_mean_of_bytes(chain)) return 2;
    const Node& node = *chain.front();
    return family_of(node) == Family::along_axis || planner_of(node) != nullptr ? 1 : 0;
  }

  bool reads_any_layout(Chain chain) const override {
    return is_layer_chain(chain, target_) && layer_reads_any_layout(chain, target_);
  }

  bool writes_any_layout(Chain chain) const override {
    const Node& node = *chain.front();
    if (family_of(node) == Family::resample) return is_float(node.output()->dtype());
    return is_layer_chain(chain, target_) && layer_writes_any_layout(chain, target_);
  }

  std::unique_ptr<tercel::Kernel> compile(Chain chain) override {
    expect_within_reach(chain);
    return std::make_unique<Kernel>(variants_for(chain));
  }

  void finish(Plan& plan, const ReportProgress& progress) override {
    const Selection selected = target_.gpu.select();
    target_.constants.upload(target_.gpu);
    if (!options_.take_any_variant) {
      return tune(plan, text("cuda choices 1, {}", target_.gpu.name), *cache_, progress,
                  [&] { return std::make_unique<GraphTimer>(target_.gpu, plan); });
    }
    for (const Step& step : plan.steps) {
      if (step.kernel) kernel_of(step).chosen = random_() % kernel_of(step).variants.size();
    }
  }

  std::unique_ptr<Executor> create_executor(const Plan& plan) override {
    return cuda::create_executor(target_.gpu, plan);
  }

 private:
  Variants variants_for(Chain chain) {
    if (is_layer_chain(chain, target_)) return layer_variants(chain, target_);
    const Node& last = *chain.back();
    if (family_of(last) == Family::along_axis) return along_axis_variants(chain, target_);
    return planner_of(last)(last, target_);
  }

  Target target_;
  BackendTraits traits_;
  std::shared_ptr<KernelCache> cache_;
  Options options_;
  std::minstd_rand random_;
};

}  // namespace

std::shared_ptr<Backend> create_backend(int device, DType dtype, std::shared_ptr<KernelCache> cache,
                                        Options options) {
  return std::make_shared<GpuBackend>(Gpu::open(device), dtype, std::move(cache), options);
}

}  // namespace tercel::cuda
