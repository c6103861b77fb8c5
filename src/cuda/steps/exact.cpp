#include "ops/exact.h"

#include <algorithm>

#include "base/text.h"
#include "cuda/kernels/exact.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"
#include "ops/integer_functions.h"

namespace tercel::cuda {

Variants integer_variants(const Node& node) {
  std::vector<Layout> layouts{node.output()->view.value()};
  for (const Value* input : node.inputs)
    layouts.push_back(input->view->broadcast_to(node.output()->shape()));
  const Loops loops(std::move(layouts));
  IntegerArguments planned{.walk = loops.walk(),
                           .output = loops.elements(0, *node.output()),
                           .left = loops.elements(1, *node.input(0))};
  const auto* arithmetic = node.as<IntegerArithmetic>();
  if (arithmetic != nullptr) {
    planned.right = loops.elements(2, *node.input(1));
    planned.function = arithmetic->function;
  }
  const auto launch = [&node, planned](const Launcher& launcher) {
    IntegerArguments arguments = planned;
    arguments.output.data = launcher.address(node.output());
    arguments.left.data = launcher.address(node.input(0));
    arguments.right.data = launcher.address(node.input(1));
    arguments.fault = launcher.fault;
    launcher.launch(integer_arithmetic(), Geometry::covering(planned.walk.count, exact_threads),
                    arguments);
  };
  return {{.name = arithmetic != nullptr ? "integers" : "copy integers",
           .launch = launch,
           .checks_data = divides(planned.function)}};
}

Variants accumulate_variants(const Node& node) {
  const Accumulate& op = *node.as<Accumulate>();
  const LineWalk lines({node.input(0), node.output()}, op.axis);
  const Index length = node.input(0)->shape()[op.axis];
  const Index count = lines.walk().count;
  Variants variants;
  const auto add = [&](int team, Index parts) {
    const AccumulateArguments planned{.walk = lines.walk(),
                                      .output = lines.strided(1),
                                      .input = lines.strided(0),
                                      .length = narrow(length),
                                      .team = team,
                                      .parts = Divisor(parts),
                                      .segment = narrow(ceil_div(length, team * parts)),
                                      .function = op.function,
                                      .running = op.running};
    const auto launch = [=, &node](const Launcher& launcher) {
      AccumulateArguments arguments = planned;
      arguments.output.data = launcher.address(node.output());
      arguments.input.data = launcher.address(node.input(0));
      arguments.totals = launcher.scratch;
      for (const bool finds_totals : {true, false}) {
        if (finds_totals && parts == 1) continue;
        arguments.finds_totals = finds_totals;
        launcher.launch(accumulate(is_float(planned.input.element)),
                        Geometry::covering(count * parts * team, exact_threads), arguments);
      }
    };
    variants.push_back({text("{}, {} teams of {}", op.running ? "scan" : "fold", parts, team),
                        launch, parts > 1 ? count * parts * Index{sizeof(std::int64_t)} : 0});
  };
  for (const int team : {1, 8, 32, exact_threads}) {
    const Index segment = ceil_div(length, team);
    if ((segment <= 1024 || team == exact_threads) && (team == 1 || segment >= 4)) add(team, 1);
  }
  if (const Index parts = length / (2 * exact_threads); parts > 2 && count < exact_threads)
    add(exact_threads, std::min<Index>(parts, exact_threads));
  return variants;
}

}  // namespace tercel::cuda
