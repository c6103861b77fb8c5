// Fixes types, and folds what follows from them and from constants.

#include <algorithm>

#include "graph/limits.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/sequences.h"
#include "ops/reference.h"
#include "passes/folding.h"
#include "passes/pipeline.h"
#include "passes/rewrite.h"
#include "passes/unroll.h"

namespace tercel {
namespace {

/// Never counts as a change: it runs for its effect on the node's outputs.
bool infer_types(Graph& /*graph*/, Node& node) {
  const auto is_typed = [](const Value* value) { return value == nullptr || value->type; };
  if (!std::ranges::all_of(node.inputs, is_typed) || node.has_fixed_types()) return false;
  const std::optional<TensorTypes> types = node.op->infer(node.operands());
  for (std::size_t i = 0; types && i < node.outputs.size(); ++i) {
    if (node.outputs[i] == nullptr) continue;
    if (i >= types->size()) fail("the operator has no output {}", i);
    element_count((*types)[i].shape);  // Refuses a shape that is past the limit.
    node.outputs[i]->type = (*types)[i];
  }
  return false;
}

/// A list of constants stays a node, which tells what is in it when more are added.
bool fold_tensors(Graph& graph, Node& node) {
  const auto* sequence = node.as<onnx::SequenceOperator>();
  return (sequence == nullptr || !sequence->items(node)) && fold_constants(graph, node);
}

/// Shape(x) -> a constant, and likewise for others that do not look at the contents of x.
bool fold_type_query(Graph& graph, Node& node) {
  const auto* composite = node.as<onnx::Composite>();
  if (composite == nullptr) return false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.input(i);
    if (input != nullptr && !input->constant && !composite->reads_only_type(i)) return false;
  }
  return expand_composite(graph, node);
}

/// If(constant) -> the nodes of the branch that it takes.
bool inline_known_branch(Graph& graph, Node& node) {
  if (node.source.op_type != "If" || node.input(0) == nullptr || !node.input(0)->constant) {
    return false;
  }
  const char* taken = integer_scalar(node.input(0)->constant) != 0 ? "then_branch" : "else_branch";
  const auto& branch = std::get<std::shared_ptr<const Graph>>(node.source.attributes.at(taken));
  const Values captured(node.inputs.begin() + 1, node.inputs.end());
  return replace_outputs(graph, node, inline_graph(graph, *branch, captured, &node));
}

}  // namespace

Graph specialize(const Graph& prepared, const std::vector<TensorType>& inputs) {
  Graph graph = prepared.clone();
  if (inputs.size() != graph.inputs().size()) {
    fail("the model takes {} inputs, but was given {}", graph.inputs().size(), inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Value& input = *graph.inputs()[i];
    in_context(text("input '{}'", input.name), [&] { element_count(inputs[i].shape); });
    input.type = inputs[i];
  }
  const UnrollingBudget budget;
  rewrite(graph, {inline_known_branch, simplify_sequence, restate_scan, unroll, scan_appended_list,
                  fold_tensors, infer_types, fold_type_query});
  return graph;
}

}  // namespace tercel
