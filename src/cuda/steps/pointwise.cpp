#include "ops/pointwise.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cuda/kernels/pointwise.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"

namespace tercel::cuda {
namespace {

static_assert(pointwise_max_inputs == Pointwise::max_inputs);
static_assert(pointwise_max_steps == Pointwise::max_steps);

bool is_loaded_in_runs(DType dtype) { return element_of(dtype) <= Element::boolean; }

PointwiseArguments arguments_for(const Node& node, const Loops& loops) {
  const std::vector<PointwiseStep>& steps = node.as<Pointwise>()->steps;
  PointwiseArguments arguments{.walk = loops.walk(),
                               .run_starts = loops.run_starts(),
                               .run_axis_size = loops.run_axis_size(),
                               .step_count = narrow(std::ssize(steps)),
                               .output = loops.strided(0, node.output()->view->dtype)};
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    arguments.inputs[i] = loops.strided(i + 1, node.input(i)->view->dtype);
  }
  std::ranges::copy(steps, arguments.steps);
  return arguments;
}

Variant variant_for(const Node& node, Loops& loops, Index run_axis, Index first_axis) {
  loops.arrange(run_axis, first_axis);
  return {text("pointwise, runs on axis {}, threads on {}", run_axis, first_axis),
          [&node, planned = arguments_for(node, loops)](const Launcher& launcher) {
            PointwiseArguments arguments = planned;
            arguments.backwards = launcher.backwards;
            arguments.output.data = launcher.address(node.output());
            for (std::size_t i = 0; i < node.inputs.size(); ++i) {
              arguments.inputs[i].data = launcher.address(node.input(i));
            }
            launcher.launch(pointwise(!all_types_are(node, is_loaded_in_runs)),
                            Geometry::covering(arguments.walk.count, pointwise_threads), arguments);
          }};
}

}  // namespace

Variants pointwise_variants(const Node& node) {
  std::vector<Layout> layouts = {node.output()->view.value()};
  std::size_t largest = 0;
  for (const Value* input : node.inputs) {
    if (input->size() > node.input(largest)->size()) largest = layouts.size() - 1;
    layouts.push_back(input->view->broadcast_to(node.output()->shape()));
  }
  Loops loops(std::move(layouts));
  const Index written = loops.rank() - 1;
  const Index read = loops.closest_axis(largest + 1);

  Variants variants = {variant_for(node, loops, read, written)};
  const PointwiseArguments first = arguments_for(node, loops);
  if (first.output.in_vectors && first.inputs[largest].in_vectors) return variants;

  // Otherwise single elements move, and neighbouring threads should take neighbouring ones.
  std::set<std::pair<Index, Index>> others = {{written, read}, {written, written}};
  if (written > 0) others.emplace(written - 1, written);
  others.erase({read, written});
  for (const auto& [run_axis, first_axis] : others) {
    variants.push_back(variant_for(node, loops, run_axis, first_axis));
  }
  return variants;
}

}  // namespace tercel::cuda
