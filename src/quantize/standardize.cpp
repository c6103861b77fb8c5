#include "quantize/standardize.h"

#include <algorithm>

#include "base/error.h"
#include "graph/graph_builder.h"
#include "ops/onnx/attributes.h"
#include "passes/pipeline.h"
#include "passes/repair.h"

namespace tercel::quantize {
namespace {

constexpr Index first_opset_with_axes = 13;

bool is_narrow(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

/// Before opset 13, Softmax ran over `axis` and all those behind it.
void restate_softmax(Graph& graph, Node& node) {
  const Index axis = onnx::Attributes(node.source, 1).integer("axis", 1);
  if (axis == -1 || node.input(0) == nullptr || node.output() == nullptr) return;
  GraphBuilder b(graph, node);
  Value* x = node.input(0);
  Value* rows = b.add_stated("Flatten", {x}, {{"axis", axis}});
  graph.set_inputs(node, {b.add_stated(node.source.op_type, {rows}), b.add_stated("Shape", {x})});
  node.source = {"Reshape", "", node.source.opset};
}

/// What is only a matter of form is left to `repair`.
void raise_opset(Graph& graph) {
  for (Node& node : graph.nodes()) {
    change_subgraphs(node, raise_opset);
    NodeSource& source = node.source;
    if (!source.domain.empty() || source.opset >= first_opset_with_axes) continue;
    if (source.opset < 7)
      fail(ErrorKind::unsupported, "opset {} is too old to quantise; export with 7 or later",
           source.opset);
    source.opset = first_opset_with_axes;
    if (source.op_type == "BatchNormalization") source.attributes.erase("spatial");
    if (source.op_type.ends_with("Softmax") || source.op_type == "Hardmax")
      restate_softmax(graph, node);
  }
}

void widen_inside(Graph& graph) {
  for (Node& node : graph.nodes()) {
    change_subgraphs(node, widen_inside);
    for (Value* input : node.inputs) {
      if (input == nullptr || !input->constant || !is_narrow(input->dtype())) continue;
      input->constant = input->constant.cast(DType::f32);
      input->type = input->constant.type();
    }
    for (auto& [name, attribute] : node.source.attributes) {
      auto* tensor = std::get_if<Tensor>(&attribute);
      if (tensor != nullptr && is_narrow(tensor->dtype())) *tensor = tensor->cast(DType::f32);
      auto* number = name == "to" || name == "dtype" ? std::get_if<Index>(&attribute) : nullptr;
      if (number != nullptr && is_narrow(static_cast<DType>(*number)))
        *number = static_cast<Index>(DType::f32);
    }
  }
}

void cast_at_borders(Model& model) {
  Graph& graph = model.graph;
  const auto cast = [&](Value* x, DType dtype, const Node* before) {
    const Node origin{x->name};
    return GraphBuilder(graph, origin, before)
        .add_stated("Cast", {x}, {{"to", static_cast<Index>(dtype)}});
  };
  for (std::size_t i = 0; i < model.inputs.size(); ++i) {
    if (!is_narrow(model.inputs[i].dtype)) continue;
    Value* input = graph.inputs()[i];
    Value* wide = cast(input, DType::f32, &graph.nodes().front());
    graph.replace_uses(input, wide);
    graph.set_input(*wide->producer, 0, input);
  }
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    const DType dtype = model.outputs[i].dtype;
    if (is_narrow(dtype)) graph.set_output(i, cast(graph.outputs()[i].value, dtype, nullptr));
  }
}

}  // namespace

void standardize(Model& model) {
  const std::vector<std::string> repairs = model.repairs;
  raise_opset(model.graph);
  repair(model);
  widen_inside(model.graph);
  cast_at_borders(model);
  prepare(model);
  model.repairs = repairs;
}

}  // namespace tercel::quantize
