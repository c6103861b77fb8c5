// Joins Pointwise nodes into chains, so that the values between them are never stored.

#include <algorithm>

#include "graph/remarks.h"
#include "ops/pointwise.h"
#include "ops/views.h"
#include "passes/fusion/patterns.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

/// The operator of `node` with the running value starting from `start` instead, if it can.
std::optional<Pointwise> starting_from(const Node& node, std::size_t start) {
  Pointwise chain = *node.as<Pointwise>();
  const auto reads = [&](const PointwiseStep& step) {
    return step.operand == static_cast<int>(start);
  };
  const auto readings = std::ranges::count_if(chain.steps, reads);
  if (start == 0) return readings == 0 ? std::optional(chain) : std::nullopt;
  if (readings != 1 || !reads(chain.steps.front())) return std::nullopt;
  chain.steps.front().operand = 0;
  chain.steps.front().swapped = !chain.steps.front().swapped;
  return chain;
}

}  // namespace

/// slice(f(x)) -> f(slice(x)), where only slices read f(x) and together they cost no more. What
/// follows each slice can then join f: a detector's whole decode becomes one pass.
bool slice_before_pointwise(Graph& graph, Node& node) {
  if (!node.as<Pointwise>() || node.inputs.size() != 1 || !node.has_fixed_types()) return false;
  const std::vector<Node*> readers = node.output()->readers;
  Index elements = 0;
  bool continues = false;
  for (const Node* reader : readers) {
    if (!reader->as<SliceView>()) return false;
    elements += reader->output()->size();
    const Node* next = reader->output()->only_reader();
    continues = continues || (next != nullptr && next->as<Pointwise>());
  }
  if (!continues || node.output()->is_output() || elements > node.output()->size()) return false;

  for (Node* reader : readers) {
    Value* part = add_like(graph, node, *reader, reader->op, node.inputs);
    replace_node(graph, *reader, add_like(graph, node, node, node.op, {part}));
  }
  return true;
}

/// g(f(x, ...), ...) -> one chain.
bool chain_pointwise(Graph& graph, Node& node) {
  if (!node.as<Pointwise>() || !node.has_fixed_types()) return false;
  for (std::size_t start = 0; start < node.inputs.size(); ++start) {
    const Node* head = private_producer(node.input(start));
    if (head == nullptr || !head->as<Pointwise>()) continue;
    // A broadcast result would be computed many times over, and an integer one is rounded.
    const DType link = head->output()->dtype();
    if (head->output()->size() != node.output()->size() ||
        !(is_float(link) || link == DType::boolean))
      continue;
    const std::optional<Pointwise> tail = starting_from(node, start);
    if (!tail) continue;

    auto chain = std::make_shared<Pointwise>(*head->as<Pointwise>());
    chain->result = tail->result;
    std::vector<Value*> inputs = head->inputs;
    for (PointwiseStep step : tail->steps) {
      if (step.operand >= 0) {
        Value* operand = node.input(step.operand);
        step.operand = static_cast<int>(std::ranges::find(inputs, operand) - inputs.begin());
        if (step.operand == std::ssize(inputs)) inputs.push_back(operand);
      }
      chain->steps.push_back(step);
    }
    if (inputs.size() > Pointwise::max_inputs || chain->steps.size() > Pointwise::max_steps) {
      decline(node, "not joined to the chain before it: that would be too long for a kernel");
      continue;
    }
    Value* result = graph.add(node.name, node.source.op_type, chain, std::move(inputs), &node);
    return replace_node(graph, node, result);
  }
  return false;
}

}  // namespace tercel::fusion
