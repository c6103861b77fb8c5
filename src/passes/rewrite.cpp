#include "passes/rewrite.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/limits.h"
#include "ops/control.h"

namespace tercel {
namespace {

bool is_dead(const Node& node) {
  return std::ranges::none_of(
      node.outputs, [](const Value* value) { return value != nullptr && value->is_used(); });
}

/// Removes the producers of `values` that nothing needs, and theirs in turn.
void release(Graph& graph, std::vector<Value*> values) {
  while (!values.empty()) {
    Value* value = values.back();
    values.pop_back();
    if (value == nullptr || value->is_used()) continue;
    value->constant = {};
    if (value->producer == nullptr || !is_dead(*value->producer)) continue;
    values.insert(values.end(), value->producer->inputs.begin(), value->producer->inputs.end());
    graph.remove_node(*value->producer);
  }
}

bool apply_first(Graph& graph, Node& node, std::initializer_list<Rewrite> rules) {
  const FoldingBudget budget;
  return in_context(
      [&] { return node.describe(); },
      [&] { return std::ranges::any_of(rules, [&](Rewrite rule) { return rule(graph, node); }); });
}

}  // namespace

void rewrite(Graph& graph, std::initializer_list<Rewrite> rules) {
  // Sweeps offer nodes in running order, which patterns count on, and a few settle any network.
  // What still changes then is creeping up a long chain, a node a sweep, and is followed at once.
  constexpr int orderly_sweeps = 8;
  constexpr int steps_back = 4;
  bool changed = true;
  for (int sweep = 0; std::exchange(changed, false); ++sweep) {
    graph.remove_dead_nodes();
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      std::vector<Value*> touched = node.inputs;
      if (!is_dead(node) && !apply_first(graph, node, rules)) continue;
      changed = true;
      touched.insert(touched.end(), node.outputs.begin(), node.outputs.end());
      release(graph, std::move(touched));
      if (sweep >= orderly_sweeps) std::ranges::advance(next, -steps_back, graph.nodes().begin());
    }
  }
}

void change_bodies(Graph& graph, void (*pass)(Graph&)) {
  for (Node& node : graph.nodes()) {
    if (!node.as<Control>()) continue;
    auto changed = std::make_shared<Control>(*node.as<Control>());
    for (std::shared_ptr<const Graph>& body : changed->bodies) {
      Graph copy = body->clone();
      in_context(node.describe(), [&] { pass(copy); });
      body = std::make_shared<const Graph>(std::move(copy));
    }
    node.op = std::move(changed);
  }
}

std::span<Node* const> siblings_of(const Node& node) {
  constexpr std::size_t most = 256;
  const std::span<Node* const> readers = node.input(0)->readers;
  return readers.first(readers.size() <= most ? readers.size() : 0);
}

bool replace_node(Graph& graph, Node& node, Value* value) {
  if (!value->is_used()) value->name = node.output()->name;
  graph.replace_uses(node.output(), value);
  return true;
}

}  // namespace tercel
