#include "passes/raise_opset.h"

#include <algorithm>

#include "base/error.h"
#include "graph/graph_builder.h"
#include "ops/onnx/attributes.h"
#include "passes/pipeline.h"
#include "passes/repair.h"

namespace tercel {
namespace {

constexpr Index oldest_raised = 7;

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

/// The first opset that has a node which repairs make, if that is late. Else zero.
Index first_opset_with(const Node& node) {
  if (!node.source.domain.empty()) return 0;
  const auto has = [&](const char* attribute) {
    return node.source.attributes.contains(attribute);
  };
  const auto is_narrow = [](const Value* x) { return x != nullptr && x->constant.narrow_type(); };
  if (node.is_one_of("DeformConv") || std::ranges::any_of(node.inputs, is_narrow)) return 19;
  if (node.is_one_of("GridSample RoiAlign") &&
      (has("padding_mode") || has("coordinate_transformation_mode")))
    return 16;
  if (node.is_one_of("HardSwish")) return 14;
  if (node.is_one_of("DynamicQuantizeLinear") || has("coordinate_transformation_mode")) return 11;
  if (node.is_one_of("Slice") && node.inputs.size() > 1) return 10;
  return node.is_one_of("ConstantOfShape MeanVarianceNormalization") ? 9 : 0;
}

}  // namespace

void raise_opset(Graph& graph, Index opset) {
  for (Node& node : graph.nodes()) {
    change_subgraphs(node, [&](Graph& subgraph) { raise_opset(subgraph, opset); });
    NodeSource& source = node.source;
    const Index stated = source.opset;
    if (!source.domain.empty() || stated >= opset) continue;
    if (stated < oldest_raised) {
      fail(ErrorKind::unsupported, "opset {} is too old for that; export with 7 or later", stated);
    }
    source.opset = opset;
    const auto passes = [&](Index change) { return stated < change && opset >= change; };
    if (node.is_one_of("BatchNormalization")) source.attributes.erase("spatial");
    if (passes(13) && node.is_one_of("Hardmax LogSoftmax Softmax")) restate_softmax(graph, node);
    if (passes(16) && node.is_one_of("RoiAlign")) {
      source.attributes.try_emplace("coordinate_transformation_mode", "output_half_pixel");
    }
    if (passes(18) && node.is_one_of("Split") && node.input(1) == nullptr &&
        !source.attributes.contains("split")) {
      source.attributes["num_outputs"] = std::ssize(node.outputs);
    }
  }
}

void raise_opset_for_others(Model& prepared) {
  Index needed = 0;
  for (const Node& node : prepared.graph.nodes()) needed = std::max(needed, first_opset_with(node));
  const Index stated = standard_opset(prepared.graph);
  if (needed <= stated || stated < oldest_raised) return;
  const std::vector<std::string> repairs = prepared.repairs;
  raise_opset(prepared.graph, std::max<Index>(needed, 13));
  prepare(prepared);
  prepared.repairs = repairs;
}

}  // namespace tercel
