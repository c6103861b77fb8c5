#include "compiler/placement.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ops/views.h"
#include "runtime/conv_problem.h"

namespace tercel {
namespace {

/// No kernel runs more nodes than this.
constexpr std::size_t longest_chain = 4;

/// Kernels see neither shapes that depend on data nor empty tensors.
bool suits_kernels(const Node& node) {
  const auto is_empty = [](const Value* value) { return value != nullptr && value->size() == 0; };
  return node.has_fixed_types() && std::ranges::none_of(node.inputs, is_empty) &&
         std::ranges::none_of(node.outputs, is_empty);
}

/// Where strides fall short a Pointwise copy steps in, so an alias needs a type that it can copy.
bool is_alias(const Node& node) {
  if (node.as<ViewOperator>() == nullptr && node.as<Concat>() == nullptr) return false;
  return is_kernel_float(node.output()->dtype()) || node.output()->dtype() == DType::u8;
}

std::vector<Node*> chain_from(Node& node) {
  std::vector<Node*> chain = {&node};
  while (chain.size() < longest_chain && chain.back()->outputs.size() == 1) {
    const Value* link = chain.back()->output();
    Node* next = link->only_reader();
    if (next == nullptr || next->input(0) != link || !suits_kernels(*next)) break;
    chain.push_back(next);
  }
  return chain;
}

Task task_from(Node& node, const Backend& backend) {
  if (!suits_kernels(node)) return {Task::Kind::host, {&node}};
  if (is_alias(node)) return {Task::Kind::alias, {&node}};
  std::vector<Node*> chain = chain_from(node);
  chain.resize(backend.accepts(chain));
  if (chain.empty()) return {Task::Kind::host, {&node}};
  return {Task::Kind::kernel, std::move(chain)};
}

}  // namespace

std::vector<Task> place(Graph& graph, const Backend& backend) {
  // A chain runs where its last node stood: only there are all of its inputs sure to exist.
  std::unordered_map<const Node*, Task> ending_at;
  std::unordered_set<const Node*> placed;
  std::vector<Task> tasks;
  for (Node& node : graph.nodes()) {
    if (!placed.contains(&node)) {
      Task task = task_from(node, backend);
      placed.insert(task.nodes.begin(), task.nodes.end());
      const Node* last = &task.last();
      ending_at.emplace(last, std::move(task));
    }
    if (auto ended = ending_at.extract(&node)) tasks.push_back(std::move(ended.mapped()));
  }
  return tasks;
}

}  // namespace tercel
