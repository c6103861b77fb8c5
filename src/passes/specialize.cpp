// Fixes types, and folds what follows from them and from constants.

#include <algorithm>
#include <unordered_map>

#include "ops/onnx/composite.h"
#include "ops/reference.h"
#include "passes/folding.h"
#include "passes/pipeline.h"
#include "passes/rewrite.h"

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

bool has_constant_inputs(const Node& node) {
  return std::ranges::all_of(node.inputs,
                             [](const Value* x) { return x == nullptr || x->constant; });
}

bool fold_constants(Graph& graph, Node& node) {
  if (!has_constant_inputs(node)) return false;
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* x : node.inputs) inputs.push_back(x != nullptr ? x->constant : Tensor());
  Values results;
  for (const Tensor& result : evaluate(*node.op, std::move(inputs))) {
    results.push_back(graph.add_constant("", result));
  }
  return replace_outputs(graph, node, results);
}

bool expand_composite(Graph& graph, Node& node) {
  const auto* composite = node.as<onnx::Composite>();
  if (composite == nullptr || !node.has_fixed_types()) return false;
  Builder builder(graph, node);
  return replace_outputs(graph, node, composite->lower(builder, node.inputs));
}

bool replace_outputs(Graph& graph, Node& node, const Values& values) {
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    Value* output = node.outputs[i];
    if (output == nullptr) continue;
    if (i >= values.size()) fail("the operator has no output {}", i);
    if (!values[i]->is_used()) values[i]->name = output->name;
    graph.replace_uses(output, values[i]);
  }
  return true;
}

Values inline_graph(Graph& graph, const Graph& body, const Values& inputs, const Node* before) {
  if (inputs.size() != body.inputs().size()) {
    fail("its subgraph takes {} inputs, but is given {}", body.inputs().size(), inputs.size());
  }
  std::unordered_map<const Value*, Value*> twins{{nullptr, nullptr}};
  for (std::size_t i = 0; i < inputs.size(); ++i) twins[body.inputs()[i]] = inputs[i];
  const auto twin = [&](const Value* value) {
    const auto [entry, added] = twins.try_emplace(value);
    if (added) {
      entry->second = graph.add_value(value->name, value->type);
      entry->second->constant = value->constant;
    }
    return entry->second;
  };
  for (Node node : body.nodes()) {
    for (Value*& value : node.inputs) value = twin(value);
    for (Value*& value : node.outputs) value = twin(value);
    graph.add_node(std::move(node), before);
  }
  Values outputs;
  for (const Graph::Output& output : body.outputs()) outputs.push_back(twin(output.value));
  return outputs;
}

Graph specialize(const Graph& prepared, const std::vector<TensorType>& inputs) {
  Graph graph = prepared.clone();
  if (inputs.size() != graph.inputs().size()) {
    fail("the model takes {} inputs, but was given {}", graph.inputs().size(), inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) graph.inputs()[i]->type = inputs[i];
  rewrite(graph, {inline_known_branch, fold_constants, infer_types, fold_type_query});
  return graph;
}

}  // namespace tercel
