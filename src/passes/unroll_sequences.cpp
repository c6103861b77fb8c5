#include "passes/unroll_sequences.h"

#include <algorithm>

#include "ops/onnx/sequences.h"
#include "ops/reference.h"
#include "passes/folding.h"

namespace tercel {
namespace {

const Graph& body_of(const Node& node) {
  return *std::get<std::shared_ptr<const Graph>>(node.source.attributes.at("body"));
}

/// Past this, copies would cost more to compile than they save, and nested ones would multiply.
bool is_worth_copying(const Graph& graph, const Graph& body, Index copies) {
  constexpr Index most_copies = 256;
  constexpr Index most_nodes = 20'000;
  return copies > 0 && copies <= most_copies &&
         std::ssize(graph.nodes()) + copies * std::ssize(body.nodes()) <= most_nodes;
}

bool is_true(const Value* value) { return value->constant && integer_scalar(value->constant) != 0; }

/// Whether a Loop makes all its trips, since its body hands back a condition that is true.
bool runs_to_its_count(const Node& loop, const Graph& body) {
  if (loop.input(1) == nullptr) return true;
  const Value* going = body.outputs().front().value;
  while (going != nullptr && going->producer != nullptr &&
         going->producer->is_one_of("Identity Cast")) {
    going = going->producer->input(0);
  }
  if (going == nullptr || !is_true(loop.input(1))) return false;
  if (is_true(going) || going == body.inputs()[1]) return true;
  // A body's inputs are in the order of its node's, and the last are the outer values that it
  // reads.
  const std::size_t input = std::ranges::find(body.inputs(), going) - body.inputs().begin();
  return input < loop.inputs.size() && input + loop.source.captures >= loop.inputs.size() &&
         is_true(loop.input(input));
}

bool unroll_loop(Graph& graph, Node& loop) {
  const Graph& body = body_of(loop);
  const std::size_t own = loop.inputs.size() - loop.source.captures;
  const auto concerns_sequence = [](const Node& node) { return node.as<onnx::SequenceOperator>(); };
  if (own < 2 || body.inputs().size() != loop.inputs.size() || body.outputs().size() < own - 1 ||
      loop.input(0) == nullptr || !loop.input(0)->constant ||
      std::count(loop.inputs.begin() + 2, loop.inputs.end(), nullptr) > 0 ||
      std::ranges::none_of(body.nodes(), concerns_sequence) || !runs_to_its_count(loop, body)) {
    return false;
  }
  const Index trips = integer_scalar(loop.input(0)->constant);
  if (!is_worth_copying(graph, body, trips)) return false;

  const auto carried = static_cast<Index>(own - 2);
  Values arguments = loop.inputs;
  arguments[1] = graph.add_constant("going", Tensor::from<Index>({}, {1}).cast(DType::boolean));
  std::vector<Values> scanned(body.outputs().size() - 1 - carried);
  for (Index trip = 0; trip < trips; ++trip) {
    arguments[0] = graph.add_constant("trip", Tensor::from<Index>({}, {trip}));
    const Values results = inline_graph(graph, body, arguments, &loop);
    std::copy_n(results.begin(), 1 + carried, arguments.begin() + 1);
    for (std::size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[1 + carried + i]);
  }
  Values outputs(arguments.begin() + 2, arguments.begin() + 2 + carried);
  for (const Values& items : scanned) outputs.push_back(onnx::add_stack(graph, loop, items));
  return replace_outputs(graph, loop, outputs);
}

bool unroll_map(Graph& graph, Node& map) {
  const Graph& body = body_of(map);
  const std::optional<Values> first = onnx::items_of(map.input(0));
  if (!first || !is_worth_copying(graph, body, std::ssize(*first))) return false;
  std::vector<Values> arguments(first->size(), map.inputs);
  for (std::size_t i = 0; i + map.source.captures < map.inputs.size(); ++i) {
    const Value* input = map.input(i);
    if (input != nullptr && input->type && !input->constant.is_sequence()) continue;
    const std::optional<Values> items = onnx::items_of(input);
    if (!items || items->size() != first->size()) return false;
    for (std::size_t item = 0; item < items->size(); ++item) arguments[item][i] = (*items)[item];
  }
  std::vector<Values> mapped(body.outputs().size());
  for (const Values& each : arguments) {
    const Values results = inline_graph(graph, body, each, &map);
    for (std::size_t i = 0; i < mapped.size(); ++i) mapped[i].push_back(results[i]);
  }
  Values outputs;
  for (const Values& items : mapped) outputs.push_back(onnx::add_sequence(graph, map, items));
  return replace_outputs(graph, map, outputs);
}

}  // namespace

bool simplify_sequence(Graph& graph, Node& node) {
  const auto* op = node.as<onnx::SequenceOperator>();
  if (op == nullptr || node.outputs.size() != 1) return false;
  Value* simpler = op->simplify(graph, node);
  return simpler != nullptr && replace_outputs(graph, node, {simpler});
}

bool unroll_over_sequence(Graph& graph, Node& node) {
  if (node.is_one_of("SequenceMap")) return unroll_map(graph, node);
  return node.is_one_of("Loop") && unroll_loop(graph, node);
}

}  // namespace tercel
