// Binds operators, and folds what needs no shapes.

#include <algorithm>
#include <map>
#include <set>

#include "ops/onnx/sequences.h"
#include "ops/onnx/table.h"
#include "passes/batch_norm.h"
#include "passes/folding.h"
#include "passes/pipeline.h"
#include "passes/repair.h"
#include "passes/rewrite.h"

namespace tercel {
namespace {

/// For each unknown operator, with its domain: the first node that uses it.
using UnknownOperators = std::map<std::string, std::string>;

void find_unknown(const Graph& graph, UnknownOperators& unknown) {
  for (const Node& node : graph.nodes()) {
    for (const auto& [name, attribute] : node.source.attributes) {
      const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute);
      if (subgraph != nullptr) find_unknown(**subgraph, unknown);
    }
    if (onnx::find_definition(node.source) != nullptr) continue;
    const std::string& domain = node.source.domain;
    const bool unnamed = node.name.empty() && !node.outputs.empty() && node.output() != nullptr;
    unknown.try_emplace(
        text("{} of domain {}", node.source.op_type, domain.empty() ? "ai.onnx" : domain),
        unnamed ? node.output()->name : node.name);
  }
}

void refuse_unknown(const Graph& graph) {
  UnknownOperators unknown;
  find_unknown(graph, unknown);
  if (unknown.empty()) return;
  const auto is_blocked = [](const auto& entry) { return entry.first.ends_with(".nchwc"); };
  if (std::ranges::any_of(unknown, is_blocked)) {
    fail(ErrorKind::unsupported,
         "ONNX Runtime has laid its weights out for one processor (domain com.microsoft.nchwc), "
         "which is not supported; use the original, or optimise it at the level "
         "ORT_ENABLE_EXTENDED");
  }
  std::vector<std::string> items;
  for (const auto& [op, node] : unknown) items.push_back(text("{} (node '{}')", op, node));
  fail(ErrorKind::unsupported,
       "{} not supported: {}; export the model with the operators in docs/operators.md",
       items.size() == 1 ? "an operator is" : "these operators are", join(items));
}

/// A file that declares no type for such an output gets past the reader.
void refuse_sequences_as_outputs(const Graph& graph) {
  for (const auto& [name, value] : graph.outputs()) {
    if (producer_as<onnx::SequenceOperator>(value) == nullptr ||
        value->producer->is_one_of("ConcatFromSequence SequenceAt SequenceLength")) {
      continue;
    }
    fail(ErrorKind::unsupported,
         "output '{}': sequences are not supported as outputs; export with plain tensors", name);
  }
}

/// Outputs that cost extra work, and that nothing reads.
void drop_unused_extras(Node& node) {
  // Before opset 14, an output more means training. One that is left out must not count.
  while (node.is_one_of("BatchNormalization") && node.outputs.size() > 1 &&
         node.outputs.back() == nullptr) {
    node.outputs.pop_back();
  }
  if (!node.is_one_of("Dropout LayerNormalization MaxPool")) return;
  while (node.outputs.size() > 1 &&
         (node.outputs.back() == nullptr || !node.outputs.back()->is_used())) {
    if (node.outputs.back() != nullptr) node.outputs.back()->producer = nullptr;
    node.outputs.pop_back();
  }
}

void bind_operators(Graph& graph) {
  graph.remove_dead_nodes();
  for (Node& node : graph.nodes()) {
    drop_unused_extras(node);
    in_context(node.describe(), [&] {
      change_subgraphs(node, bind_operators);
      node.op = onnx::bind_operator(node.source, node.outputs.size());
    });
  }
}

bool drop_identity(Graph& graph, Node& node) {
  const std::string& name = node.source.op_type;
  const bool passes = name == "Identity" || (name == "Dropout" && node.input(2) == nullptr);
  if (!passes || node.outputs.size() != 1 || node.input(0) == nullptr) return false;
  graph.replace_uses(node.output(), node.input(0));
  return true;
}

/// Folds constants unless that makes the model larger. A prepared model is what gets saved, so
/// quantised weights stay quantised.
bool fold_without_growing(Graph& graph, Node& node) {
  constexpr Index negligible_bytes = 1 << 16;
  if (!has_constant_inputs(node) || node.source.op_type == "DequantizeLinear") return false;
  const auto is_narrow = [](const Value* x) { return x != nullptr && x->constant.narrow_type(); };
  if (!node.is_one_of("QuantizeLinear") && std::ranges::any_of(node.inputs, is_narrow))
    return false;
  const std::optional<TensorTypes> types = node.op->infer(node.operands());
  if (!types) return false;
  Index growth = 0;
  for (const TensorType& type : *types) growth += type.byte_size();
  for (const Value* input : std::set(node.inputs.begin(), node.inputs.end())) {
    if (input != nullptr) growth -= input->type->byte_size();
  }
  return growth <= negligible_bytes && fold_constants(graph, node);
}

}  // namespace

void prepare(Model& model) {
  repair(model);
  model.graph.remove_dead_nodes();
  refuse_unknown(model.graph);
  bind_operators(model.graph);
  rewrite(model.graph, {drop_identity, fold_without_growing, fold_batch_norm});
  refuse_sequences_as_outputs(model.graph);
}

}  // namespace tercel
