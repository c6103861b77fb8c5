#include "cuda/backend.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <random>

#include "base/error.h"
#include "base/strings.h"
#include "cuda/executor.h"
#include "cuda/kernels/hopper/conv.h"
#include "cuda/steps/steps.h"
#include "cuda/tuner.h"
#include "cuda/workspace.h"
#include "ops/along_axis.h"
#include "ops/conv.h"
#include "ops/indexed.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/pool.h"
#include "ops/quantized.h"
#include "ops/resample.h"
#include "ops/select_boxes.h"
#include "runtime/conv_problem.h"

namespace tercel::cuda {
namespace {

constexpr int lanes = 8;

bool hopper_is_allowed() {
  const std::string_view isa = environment("TERCEL_CUDA_ISA");
  if (isa.empty() || isa == "sm_90") return true;
  if (isa != "sm_80") fail("TERCEL_CUDA_ISA is '{}'; use sm_80 or sm_90", isa);
  return false;
}

bool is_layer(const Node& node) {
  return node.as<Conv>() || node.as<QuantizedConv>() || node.as<Linear>();
}

using Planner = std::function<Variants(const Node&, Target&)>;

Planner for_any_gpu(Variants (*variants)(const Node&)) {
  return [variants](const Node& node, Target& /*target*/) { return variants(node); };
}

/// What lists the variants for a node that is not a layer, or null if no kernel takes it.
Planner planner_of(const Node& node) {
  const Value& input = *node.input(0);
  if (node.as<Pointwise>()) return for_any_gpu(pointwise_variants);
  if (is_on_integers(node)) return for_any_gpu(integer_variants);
  if (node.as<Accumulate>()) return for_any_gpu(accumulate_variants);
  if (node.as<Gather>()) return for_any_gpu(gather_variants);
  if (node.as<Scatter>()) return scatter_variants;
  if (node.as<Rank>()) return for_any_gpu(rank_variants);
  if (node.as<Sample>()) return for_any_gpu(sample_variants);
  if (node.as<FitGrid>() && input.shape()[0] <= longest_minor_axis) return fit_grid_variants;
  if (node.as<AlongAxis>()) return along_axis_variants;
  if (node.as<Resample>()) return resample_variants;
  if (node.as<Pool>() && input.rank() == 4) return pool_variants;
  if (node.as<MatMul>() && input.rank() > 1 && node.input(1)->rank() > 1) return matmul_variants;
  if (node.as<Attention>() && attention_fits(node)) return attention_variants;
  if (node.as<SelectBoxes>() && input.shape()[0] <= longest_minor_axis)
    return for_any_gpu(select_boxes_variants);
  return nullptr;
}

/// Kernels count elements in 32 bits.
void expect_within_reach(const Value* value) {
  if (value == nullptr || !value->view) return;
  Index span = 1;
  for (Index axis = 0; axis < value->rank(); ++axis) {
    span += (value->shape()[axis] - 1) * std::abs(value->view->strides[axis]);
  }
  if (std::max(span, value->size()) < std::numeric_limits<int>::max() - (1 << 20)) return;
  fail(ErrorKind::unsupported,
       "a tensor of {} is too large for the GPU, whose limit is 2^31 elements; use a smaller batch",
       to_string(value->shape()));
}

class GpuBackend final : public Backend {
 public:
  GpuBackend(Gpu gpu, DType dtype, std::shared_ptr<KernelCache> cache, Options options)
      : cache_(std::move(cache)), options_(options) {
    traits_ = {gpu.name, dtype, 16 / size_of(dtype), lanes};
    traits_.copies_inputs = true;
    target_.use_hopper =
        gpu.capability == 90 && options.use_hopper && hopper::is_built() && hopper_is_allowed();
    target_.gpu = std::move(gpu);
    target_.dtype = dtype;
  }

  const BackendTraits& traits() const override { return traits_; }

  std::size_t accepts(Chain chain) const override {
    const Node& node = *chain.front();
    if (is_layer(node)) return layer_accepts(chain, target_);
    return planner_of(node) != nullptr ? 1 : 0;
  }

  bool reads_any_layout(Chain chain) const override {
    return is_layer(*chain.front()) && layer_reads_any_layout(chain, target_);
  }

  bool writes_any_layout(Chain chain) const override {
    return is_layer(*chain.front()) && layer_writes_any_layout(chain, target_);
  }

  std::unique_ptr<tercel::Kernel> compile(Chain chain) override {
    for (const Node* node : chain) {
      std::ranges::for_each(node->inputs, expect_within_reach);
      std::ranges::for_each(node->outputs, expect_within_reach);
    }
    const Node& node = *chain.front();
    return std::make_unique<Kernel>(is_layer(node) ? layer_variants(chain, target_)
                                                   : planner_of(node)(node, target_));
  }

  void finish(Plan& plan, const ReportProgress& progress) override {
    const Selection selected = target_.gpu.select();
    target_.constants.upload(target_.gpu);
    if (!options_.take_any_variant) return tune(target_.gpu, plan, *cache_, progress);
    for (const Step& step : plan.steps) {
      if (step.kernel) kernel_of(step).chosen = random_() % kernel_of(step).variants.size();
    }
  }

  std::unique_ptr<Executor> create_executor(const Plan& plan) override {
    return cuda::create_executor(target_.gpu, plan);
  }

 private:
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
