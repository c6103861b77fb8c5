#include "graph/graph_builder.h"

#include <algorithm>

#include "base/text.h"

namespace tercel {

std::string GraphBuilder::next_name(std::string_view kind) {
  const bool has_output = !origin_.outputs.empty() && origin_.output() != nullptr;
  return text("{}/{}_{}", has_output ? origin_.output()->name : origin_.name, kind, parts_++);
}

Value* GraphBuilder::constant(const Tensor& tensor) {
  return graph_.add_constant(next_name("constant"), tensor);
}

Values GraphBuilder::add_node(const std::shared_ptr<const Operator>& op, const Values& inputs) {
  const bool unnamed =
      origin_.name.empty() && !origin_.outputs.empty() && origin_.output() != nullptr;
  Node node{unnamed ? origin_.output()->name : origin_.name, {origin_.source.op_type}, op, inputs};
  if (std::ranges::all_of(inputs, [](const Value* x) { return x == nullptr || x->constant; })) {
    std::vector<Tensor> tensors;
    for (const Value* x : inputs) tensors.push_back(x != nullptr ? x->constant : Tensor());
    for (const Tensor& result : evaluate(*op, tensors)) node.outputs.push_back(constant(result));
    return node.outputs;
  }
  const std::optional<TensorTypes> types = op->infer(node.operands());
  for (const TensorType& type : types.value()) {
    element_count(type.shape);  // Refuses a shape that is past the limit.
    node.outputs.push_back(graph_.add_value(next_name("part"), type));
  }
  return graph_.add_node(std::move(node), before_).outputs;
}

Value* GraphBuilder::add_stated(const std::string& op_type, Values inputs,
                                StatedAttributes attributes) {
  const bool is_standard = origin_.source.domain.empty() && origin_.source.opset > 0;
  const Index opset = is_standard ? origin_.source.opset : standard_opset(graph_);
  Value* output = graph_.add_value(next_name(op_type));
  graph_.add_node({output->name,
                   {op_type, "", opset, std::move(attributes)},
                   nullptr,
                   std::move(inputs),
                   {output}},
                  before_);
  return output;
}

Index standard_opset(const Graph& graph) {
  constexpr Index usual = 17;
  for (const Node& node : graph.nodes()) {
    if (node.source.domain.empty() && node.source.opset > 0) return node.source.opset;
  }
  return usual;
}

}  // namespace tercel
