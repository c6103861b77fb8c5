#include "compiler/placement.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/remarks.h"
#include "ops/control.h"
#include "ops/exact.h"
#include "ops/keep_rows.h"
#include "ops/views.h"

namespace tercel {
namespace {

/// No kernel runs more nodes than this.
constexpr std::size_t longest_chain = 4;

/// Why no back end can have a kernel for `node`, or null.
const char* obstacle_to_kernels(const Node& node) {
  const auto is_empty = [](const Value* value) { return value != nullptr && value->size() == 0; };
  if (!node.has_fixed_types()) return "its shapes depend on the data";
  if (std::ranges::any_of(node.inputs, is_empty) || std::ranges::any_of(node.outputs, is_empty)) {
    return "a tensor is empty";
  }
  const auto* primitive = node.as<Primitive>();
  if (primitive == nullptr && !node.as<OnHost>()) return "it has no expansion into primitives";
  return primitive != nullptr && primitive->has_kernels_for(node) ? nullptr
                                                                  : "none takes its types";
}

Job on_host(Node& node, const char* reason) {
  decline(node, text("no kernel: {}", reason));
  return {Job::Kind::host, {&node}};
}

std::vector<Node*> chain_from(Node& node) {
  std::vector<Node*> chain = {&node};
  while (chain.size() < longest_chain && chain.back()->outputs.size() == 1) {
    const Value* link = chain.back()->output();
    Node* next = link->only_reader();
    if (next == nullptr || next->input(0) != link || obstacle_to_kernels(*next) != nullptr) break;
    chain.push_back(next);
  }
  return chain;
}

Job job_from(Node& node, const Backend& backend) {
  if (node.as<Control>() || node.as<KeepRows>() || node.as<AddSpareRows>())
    return {Job::Kind::host, {&node}};
  if (const char* obstacle = obstacle_to_kernels(node)) return on_host(node, obstacle);
  if (node.as<ViewOperator>() || node.as<Concat>()) return {Job::Kind::alias, {&node}};
  std::vector<Node*> chain = chain_from(node);
  chain.resize(backend.accepts(chain));
  if (chain.empty()) return on_host(node, "this back end has none for its shapes");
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
