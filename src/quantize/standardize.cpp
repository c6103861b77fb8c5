#include "quantize/standardize.h"

#include <algorithm>

#include "base/error.h"
#include "graph/graph_builder.h"
#include "passes/pipeline.h"
#include "passes/raise_opset.h"
#include "passes/repair.h"

namespace tercel::quantize {
namespace {

constexpr Index first_opset_with_axes = 13;

bool is_narrow(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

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
  raise_opset(model.graph, first_opset_with_axes);
  repair(model);
  widen_inside(model.graph);
  cast_at_borders(model);
  prepare(model);
  model.repairs = repairs;
}

}  // namespace tercel::quantize
