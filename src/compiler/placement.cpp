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

Job job_from(Node& node, const Backend& backend) {
  if (!suits_kernels(node)) return {Job::Kind::host, {&node}};
  if (is_alias(node)) return {Job::Kind::alias, {&node}};
  std::vector<Node*> chain = chain_from(node);
  chain.resize(backend.accepts(chain));
  if (chain.empty()) return {Job::Kind::host, {&node}};
  return {Job::Kind::kernel, std::move(chain)};
}

}  // namespace

std::vector<Job> place(Graph& graph, const Backend& backend) {
  // A chain runs where its last node stood: only there are all of its inputs sure to exist.
  std::unordered_map<const Node*, Job> ending_at;
  std::unordered_set<const Node*> placed;
  std::vector<Job> jobs;
  for (Node& node : graph.nodes()) {
    if (!placed.contains(&node)) {
      Job job = job_from(node, backend);
      placed.insert(job.nodes.begin(), job.nodes.end());
      const Node* last = &job.last();
      ending_at.emplace(last, std::move(job));
    }
    if (auto ended = ending_at.extract(&node)) jobs.push_back(std::move(ended.mapped()));
  }
  return jobs;
}

}  // namespace tercel
