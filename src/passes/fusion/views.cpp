// Tidies views and concatenations, so that more of them cost nothing.

#include "ops/views.h"

#include <algorithm>

#include "ops/builder.h"
#include "ops/pointwise.h"
#include "passes/fusion/patterns.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

bool passes_input_through(const Node& node) {
  if (node.inputs.size() != 1 || node.input(0) == nullptr || !node.has_fixed_types()) return false;
  if (node.output() == nullptr || node.input(0)->type != node.output()->type) return false;
  if (const auto* view = node.as<ViewOperator>()) {
    return view->view(Layout::row_major(node.input(0)->shape())).value().is_row_major();
  }
  if (const auto* chain = node.as<Pointwise>()) return chain->steps.empty() || as_scale(&node) == 1;
  return node.as<Concat>() != nullptr;
}

/// The value of which `parts` start with all the slices along `axis`, in order, and their number.
std::pair<Value*, std::size_t> sliced_whole(std::span<Value* const> parts, Index axis) {
  Value* whole = nullptr;
  Index covered = 0;
  for (std::size_t count = 0; count < parts.size(); ++count) {
    const auto* slice = producer_as<SliceView>(parts[count]);
    if (slice == nullptr || slice->axis != axis || slice->start != covered || slice->step != 1)
      break;
    if (whole == nullptr) whole = parts[count]->producer->input(0);
    if (whole != parts[count]->producer->input(0)) break;
    covered += slice->count;
    if (covered == whole->shape()[axis]) return {whole, count + 1};
  }
  return {nullptr, 0};
}

}  // namespace

/// f(x) -> x, where f changes nothing.
bool drop_idle_node(Graph& graph, Node& node) {
  return passes_input_through(node) && replace_node(graph, node, node.input(0));
}

/// reshape(reshape(x)) -> reshape(x), and likewise for transposes.
bool merge_views(Graph& graph, Node& node) {
  if (node.as<ReshapeView>() && producer_as<ReshapeView>(node.input(0))) {
    graph.set_input(node, 0, node.input(0)->producer->input(0));
    return true;
  }
  const auto* outer = node.as<TransposeView>();
  const auto* inner = producer_as<TransposeView>(node.input(0));
  if (outer == nullptr || inner == nullptr) return false;
  std::vector<Index> combined = outer->permutation;
  for (Index& axis : combined) axis = inner->permutation[axis];
  node.op = std::make_shared<TransposeView>(std::move(combined));
  graph.set_input(node, 0, node.input(0)->producer->input(0));
  return true;
}

/// slice(reshape(transpose(x))) -> reshape(slice(transpose(x))), along a first axis that the
/// reshape keeps. Where it merges axes it is a copy, which each part's own readers may then undo.
bool slice_before_reshape(Graph& graph, Node& node) {
  const auto* slice = node.as<SliceView>();
  if (slice == nullptr || slice->axis != 0 || !node.has_fixed_types() ||
      !producer_as<ReshapeView>(node.input(0)))
    return false;
  const Value& merged = *node.input(0);
  Value* whole = merged.producer->input(0);
  const auto is_slice = [](const Node* reader) { return reader->as<SliceView>() != nullptr; };
  if (!producer_as<TransposeView>(whole) || whole->rank() <= merged.rank() ||
      whole->shape()[0] != merged.shape()[0] || !std::ranges::all_of(merged.readers, is_slice))
    return false;
  Builder b(graph, node);
  Value* part = b.add_node(node.op, {whole}).front();
  return replace_node(graph, node, b.reshape(part, node.output()->shape()));
}

/// concat(x[:a], x[a:], y) -> concat(x, y), so that x can be made in place.
bool rejoin_slices_in_concat(Graph& graph, Node& node) {
  const auto* concat = node.as<Concat>();
  if (concat == nullptr || !node.has_fixed_types()) return false;
  std::vector<Value*> inputs;
  for (std::span<Value* const> rest = node.inputs; !rest.empty();) {
    const auto [whole, count] = sliced_whole(rest, concat->axis);
    inputs.push_back(whole != nullptr ? whole : rest.front());
    rest = rest.subspan(whole != nullptr ? count : 1);
  }
  if (inputs == node.inputs) return false;
  graph.set_inputs(node, std::move(inputs));
  return true;
}

/// concat(a, b) ... concat(a, b, c) -> concat(concat(a, b), c). A value can lie in only one place,
/// so this is what lets DenseNet's growing concatenations share one buffer.
bool reuse_shorter_concat(Graph& graph, Node& node) {
  const auto* concat = node.as<Concat>();
  if (concat == nullptr || node.inputs.size() < 3 || !node.has_fixed_types()) return false;
  for (const Node* other : siblings_of(node)) {
    const auto* shorter = other->as<Concat>();
    const std::size_t count = other->inputs.size();
    if (shorter == nullptr || shorter->axis != concat->axis) continue;
    if (count < 2 || count >= node.inputs.size()) continue;
    if (!std::equal(other->inputs.begin(), other->inputs.end(), node.inputs.begin())) continue;
    if (!graph.is_before(*other, node)) continue;

    std::vector<Value*> inputs(node.inputs.begin() + count - 1, node.inputs.end());
    inputs.front() = other->output();
    graph.set_inputs(node, std::move(inputs));
    return true;
  }
  return false;
}

}  // namespace tercel::fusion
