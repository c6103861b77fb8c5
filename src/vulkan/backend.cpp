#include "vulkan/backend.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/stopwatch.h"
#include "base/strings.h"
#include "gpu/families.h"
#include "gpu/tuner.h"
#include "vulkan/executor.h"
#include "vulkan/steps/steps.h"
#include "vulkan/workspace.h"

namespace tercel::vulkan {
namespace {

constexpr int lanes = 8;

Arithmetic allowed_arithmetic() {
  const std::string_view isa = environment("TERCEL_VULKAN_ISA");
  if (isa.empty() || isa == "matrices") return Arithmetic::matrices;
  if (isa == "halves") return Arithmetic::halves;
  if (isa != "floats") fail("TERCEL_VULKAN_ISA is '{}'; use floats, halves or matrices", isa);
  return Arithmetic::floats;
}

/// The computers that have integrated GPUs take longer over compiling each.
std::size_t variants_worth_timing(GpuKind kind, const Options& options) {
  const std::string_view stated = environment("TERCEL_VULKAN_VARIANTS");
  if (stated.size() == 1 && stated[0] >= '1' && stated[0] <= '8') return stated[0] - '0';
  if (!stated.empty()) fail("TERCEL_VULKAN_VARIANTS is '{}'; use a number from 1 to 8", stated);
  if (kind == GpuKind::discrete || options.take_any_variant) return 8;
  return kind == GpuKind::integrated || options.tunes_software ? 4 : 1;
}

Variants variants_of(Chain chain, Target& target) {
  const Node& node = *chain.front();
  switch (family_of(node)) {
    case Family::layer: return layer_variants(chain, target);
    case Family::pointwise: return pointwise_variants(node);
    case Family::integers: return integer_variants(node);
    case Family::accumulate: return accumulate_variants(node, target);
    case Family::gather: return gather_variants(node);
    case Family::scatter: return scatter_variants(node, target);
    case Family::rank: return rank_variants(node, target);
    case Family::sample: return sample_variants(node);
    case Family::fit_grid: return fit_grid_variants(node, target);
    case Family::along_axis: return along_axis_variants(node, target);
    case Family::resample: return resample_variants(node, target);
    case Family::pool: return pool_variants(node);
    case Family::matmul: return matmul_variants(node, target);
    case Family::attention: return attention_variants(node, target);
    case Family::select_boxes: return select_boxes_variants(node, target);
    case Family::none: break;
  }
  fail(ErrorKind::internal, "the GPU was given a node that it did not accept");
}

class GpuBackend final : public Backend {
 public:
  GpuBackend(Gpu& gpu, DType dtype, std::shared_ptr<KernelCache> cache, Options options)
      : gpu_(gpu),
        target_{gpu.capabilities(), dtype},
        cache_(cache),
        pipelines_(gpu, cache),
        options_(options) {
    traits_ = {text("{} by Vulkan", target_.gpu.name), dtype, 16 / size_of(dtype), lanes};
    traits_.copies_inputs = true;
    target_.gpu.arithmetic =
        std::min({target_.gpu.arithmetic, options.arithmetic, allowed_arithmetic()});
    target_.gpu.shares_memory = target_.gpu.shares_memory && options.shares_memory;
    target_.most_variants = variants_worth_timing(target_.gpu.kind, options);
  }

  const BackendTraits& traits() const override { return traits_; }

  std::size_t accepts(Chain chain) const override {
    const Family family = family_of(*chain.front());
    if (family == Family::layer) return layer_accepts(chain);
    if (family == Family::rank) return rank_fits(*chain.front()) ? 1 : 0;
    return family != Family::none ? 1 : 0;
  }

  bool reads_any_layout(Chain chain) const override {
    return is_layer(*chain.front()) && layer_reads_any_layout(chain);
  }

  bool writes_any_layout(Chain chain) const override {
    return is_layer(*chain.front()) && layer_writes_any_layout(chain);
  }

  std::unique_ptr<tercel::Kernel> compile(Chain chain) override {
    expect_within_reach(chain);
    Variants variants = variants_of(chain, target_);
    if (options_.take_any_variant) {
      const auto is_other = [&](const Variant& variant) {
        return !variant.name.starts_with(options_.preferred_variant);
      };
      if (!std::ranges::all_of(variants, is_other)) std::erase_if(variants, is_other);
      variants = {variants[random_() % variants.size()]};
    } else if (target_.most_variants == 1) {
      variants.resize(1);
    }
    return std::make_unique<Kernel>(std::move(variants));
  }

  void finish(Plan& plan, const ReportProgress& progress) override {
    const std::string key =
        text("vulkan choices 1, {}, {}", target_.gpu.name, gpu_.survey().properties.driverVersion);
    tune(plan, key, *cache_, progress,
         [&] { return std::make_unique<RecordingTimer>(*this, plan); });
    for (const Step& step : plan.steps) {
      if (!step.kernel) continue;
      // The other variants hold pipelines, scratch space and weights of their own.
      Kernel& kernel = kernel_of(step);
      kernel.variants = {kernel.variants[std::exchange(kernel.chosen, 0)]};
    }
    target_.constants.forget_unused();
    for (const Dispatch* dispatch : make_ready(plan)) {
      check(dispatch->pipeline->result, "compiling a kernel");
      pipelines_.store(*dispatch->pipeline);
    }
  }

  std::unique_ptr<Executor> create_executor(const Plan& plan) override {
    return vulkan::create_executor(gpu_, target_.gpu.shares_memory, pipelines_, plan);
  }

 private:
  class RecordingTimer final : public Timer {
   public:
    RecordingTimer(GpuBackend& backend, const Plan& plan)
        : workspace_(backend.gpu_, backend.target_.gpu.shares_memory, plan) {
      backend.make_ready(plan);
      workspace_.move_inputs_apart();
      workspace_.fill(small_number_byte);
      if (backend.target_.gpu.kind != GpuKind::software) warm_up(plan);
    }

    double seconds(std::size_t first, std::size_t last, int copies, int launches) override {
      return workspace_.stream().time(*workspace_.record(first, last, copies), launches);
    }

   private:
    /// While its kernels were compiled the GPU has slowed its clocks, and their rise would favour
    /// the variants that are timed last.
    void warm_up(const Plan& plan) {
      const auto has_kernel = [](const Step& step) { return step.kernel != nullptr; };
      const auto first = std::ranges::find_if(plan.steps, has_kernel);
      const auto last = std::find_if_not(first, plan.steps.end(), has_kernel);
      const auto steps = workspace_.record(first - plan.steps.begin(), last - plan.steps.begin());
      constexpr double warming_seconds = 0.3;
      for (const Stopwatch watch; watch.seconds() < warming_seconds;)
        workspace_.stream().time(*steps, 1);
    }

    Workspace workspace_;
  };

  /// Gives the dispatches of all variants their pipelines and their constants, and lists them.
  std::vector<Dispatch*> make_ready(const Plan& plan) {
    std::vector<Dispatch*> dispatches;
    for (const Step& step : plan.steps) {
      if (!step.kernel) continue;
      for (Variant& variant : kernel_of(step).variants) {
        for (Dispatch& dispatch : variant.launch) dispatches.push_back(&dispatch);
      }
    }
    std::vector<Constant> constants;
    for (const Dispatch* dispatch : dispatches) {
      for (const auto& [name, operand] : dispatch->operands) {
        if (operand.constant) constants.push_back(operand.constant);
        expect_bindable(target_.gpu, operand.constant      ? operand.constant->bytes()
                                     : operand.buffer >= 0 ? plan.buffers[operand.buffer].bytes
                                                           : operand.scratch_bytes);
      }
    }
    upload(gpu_, target_.gpu.shares_memory, constants);
    pipelines_.prepare(dispatches);
    return dispatches;
  }

  Gpu& gpu_;
  Target target_;
  BackendTraits traits_;
  std::shared_ptr<KernelCache> cache_;
  Pipelines pipelines_;
  Options options_;
  std::minstd_rand random_;
};

}  // namespace

std::shared_ptr<Backend> create_backend(int device, DType dtype, std::shared_ptr<KernelCache> cache,
                                        Options options) {
  return std::make_shared<GpuBackend>(Gpu::open(device), dtype, std::move(cache), options);
}

}  // namespace tercel::vulkan
