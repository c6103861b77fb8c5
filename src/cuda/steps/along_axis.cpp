#include "ops/along_axis.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "cuda/kernels/layer_norm.h"
#include "cuda/kernels/lines.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"
#include "ops/pointwise.h"

namespace tercel::cuda {
namespace {

static_assert(static_cast<int>(LineFunction::min) == static_cast<int>(AxisFunction::min));

int ceil_log2(Index value) { return std::bit_width(static_cast<std::uint64_t>(value - 1)); }

Strided table_of(const Value* value) {
  if (value == nullptr) return {};
  const View& view = value->view.value();
  return Loops({view.sliced(0, 0, 1)}).strided(0, view.dtype, view.strides[0], 0);
}

/// The one affine function that a node applies to bytes, if that is all it does.
std::optional<Unary> scaling_of_bytes(const Node& node) {
  const auto* chain = node.as<Pointwise>();
  if (chain == nullptr || node.input(0)->dtype() != DType::u8 || !is_float(chain->result))
    return std::nullopt;
  Unary whole{UnaryKind::affine, 1, 0};
  for (const PointwiseStep& step : chain->steps) {
    if (step.operand >= 0 || step.unary.kind != UnaryKind::affine) return std::nullopt;
    whole.alpha *= step.unary.alpha;
    whole.beta = whole.beta * step.unary.alpha + step.unary.beta;
  }
  return whole;
}

LinesArguments arguments_for(Chain chain, bool across) {
  const Node& node = *chain.back();
  const AlongAxis& op = *node.as<AlongAxis>();
  const View& input = chain.front()->input(0)->view.value();
  const Unary scaling = scaling_of_bytes(*chain.front()).value_or(Unary{UnaryKind::affine, 1, 0});
  const View& output = node.output()->view.value();
  const Index input_step = input.strides[op.axis];
  const Index output_step = op.reduces() ? 0 : output.strides[op.axis];
  Loops loops({input.sliced(op.axis, 0, 1), output.sliced(op.axis, 0, 1)});
  const Index innermost = loops.rank() - 1;
  loops.arrange(across ? innermost : Loops::no_axis, innermost);
  const auto strided = [&](std::size_t layout, DType dtype, Index step) {
    return across ? loops.strided(layout, dtype, loops.stride(layout, innermost), step)
                  : loops.strided(layout, dtype, step, 0);
  };
  return {.walk = loops.walk(),
          .run_starts = loops.run_starts(),
          .run_axis_size = loops.run_axis_size(),
          .length = narrow(input.shape[op.axis]),
          .input_step = narrow(input_step),
          .output_step = narrow(output_step),
          .input = strided(0, input.dtype, input_step),
          .output = strided(1, output.dtype, output_step),
          .scale = table_of(node.input(1)),
          .bias = table_of(node.input(2)),
          .function = static_cast<LineFunction>(op.function),
          .epsilon = op.epsilon,
          .mean_scale = scaling.alpha,
          .mean_shift = scaling.beta};
}

Variant variant_for(Chain chain, const LinesArguments& planned, bool across) {
  const Node& node = *chain.back();
  const Value* input = chain.front()->input(0);
  const int threads = std::max(128, 1 << (planned.team_shift + planned.spacing_shift));
  const Geometry geometry{dim3(ceil_div(planned.walk.count, threads >> planned.team_shift)),
                          threads};
  const bool holds = planned.length <= held_runs * run_length << planned.team_shift;
  return {text("{} lines, teams of {}, {} apart", across ? "across" : "along",
               1 << planned.team_shift, 1 << planned.spacing_shift),
          [&node, input, planned, across, holds, geometry](const Launcher& launcher) {
            LinesArguments arguments = planned;
            arguments.backwards = launcher.backwards;
            arguments.input.data = launcher.address(input);
            arguments.scale.data = launcher.address(node.input(1));
            arguments.bias.data = launcher.address(node.input(2));
            arguments.output.data = launcher.address(node.output());
            launcher.launch(along_lines(across, holds), geometry, arguments);
          }};
}

/// Teams around the size that gives the GPU enough threads, and each thread some work.
void add_variants(Variants& variants, Chain chain, const Gpu& gpu, bool across, int spacing_shift) {
  LinesArguments arguments = arguments_for(chain, across);
  arguments.spacing_shift = spacing_shift;
  const int most = std::min(ceil_log2(lines_max_threads) - spacing_shift,
                            ceil_log2(ceil_div(arguments.length, across ? 1 : run_length)));
  const int filling = ceil_log2(ceil_div(gpu.multiprocessors * 1024, arguments.walk.count));
  const int coalescing = spacing_shift == 0 ? ceil_log2(warp_size) : 0;
  const int largest = std::min(most, std::max(filling, coalescing));
  for (int shift = largest; shift >= std::max(largest - 2, 0); --shift) {
    arguments.team_shift = shift;
    variants.push_back(variant_for(chain, arguments, across));
  }
}

bool suits_layer_norm_kernel(const Node& node, const LinesArguments& lines) {
  const auto is_known = [](const Value* table) { return table == nullptr || table->constant; };
  return lines.function == LineFunction::layer_norm && lines.length % run_length == 0 &&
         lines.input.in_vectors && lines.output.in_vectors &&
         lines.input.element == lines.output.element && is_known(node.input(1)) &&
         is_known(node.input(2));
}

/// Few rows want many lanes each. Many want none idle, and the scale fetched seldom.
void add_layer_norms(Variants& variants, Chain chain, Target& target) {
  const Node& node = *chain.back();
  const LinesArguments lines = arguments_for(chain, false);
  if (!suits_layer_norm_kernel(node, lines)) return;
  const auto table = [&](std::size_t input, float otherwise) {
    const Value* given = node.input(input);
    return target.constants.request(
        given != nullptr ? given->constant.cast(DType::f32)
                         : Tensor::from({lines.length}, std::vector(lines.length, otherwise)));
  };
  const Constant scale = table(1, 1);
  const Constant bias = table(2, 0);
  const int all_runs = lines.length / run_length;
  for (const int runs : layer_norm_runs) {
    const int shift = ceil_log2(ceil_div(all_runs, runs));
    if (1 << shift > warp_size || runs << shift >= 2 * all_runs) continue;
    for (const int turns : {1, 2, 4}) {
      const Index threads = Index{ceil_div(lines.walk.count, turns)} << shift;
      if (turns > 1 && threads < Index{target.gpu.multiprocessors} * 256) break;
      const auto launch = [=, &node](const Launcher& launcher) {
        LayerNormArguments arguments{lines.walk,
                                     lines.length,
                                     shift,
                                     turns,
                                     lines.input,
                                     lines.output,
                                     reinterpret_cast<const float*>(scale->data),
                                     reinterpret_cast<const float*>(bias->data),
                                     lines.epsilon,
                                     launcher.backwards};
        arguments.input.data = launcher.address(node.input(0));
        arguments.output.data = launcher.address(node.output());
        launcher.launch(layer_norm(lines.input.element, runs),
                        Geometry::covering(threads, layer_norm_threads), arguments);
      };
      variants.push_back(
          {text("layer norm, teams of {} x {}, {} turns", 1 << shift, runs, turns), launch});
    }
  }
}

}  // namespace

bool is_mean_of_bytes(Chain chain) {
  const auto* op = chain.size() > 1 ? chain[1]->as<AlongAxis>() : nullptr;
  return op != nullptr && op->function == AxisFunction::mean && scaling_of_bytes(*chain.front());
}

Variants along_axis_variants(Chain chain, Target& target) {
  const View& input = *chain.front()->input(0)->view;
  Variants variants;
  if (std::abs(input.strides[chain.back()->as<AlongAxis>()->axis]) == 1) {
    add_layer_norms(variants, chain, target);
    add_variants(variants, chain, target.gpu, false, 0);
    return variants;
  }
  for (const int spacing_shift : {3, 1, 5, 0})
    add_variants(variants, chain, target.gpu, true, spacing_shift);
  add_variants(variants, chain, target.gpu, false, 5);
  return variants;
}

}  // namespace tercel::cuda
