#include <algorithm>

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "passes/folding.h"
#include "passes/unroll.h"

namespace tercel {
namespace {

/// Takes what a Loop has stacked along axis 0 to where a Scan wants it.
struct PlaceItems final : onnx::Composite {
  Index axis;
  bool reverses;

  PlaceItems(Index along, bool backwards) : axis(along), reverses(backwards) {}
  Values expand(Builder& b, const onnx::Inputs& in) const override {
    return {b.move_axis(reverses ? b.reverse(in[0], 0) : in[0], 0, axis)};
  }
};

/// A Scan's body as a Loop's, which captures the whole sequences ahead of what it captured.
Graph as_loop_body(const Graph& body, std::size_t carried, std::size_t sequences) {
  Graph looped;
  Value* trip = looped.add_input("trip");
  looped.add_output("going", looped.add_input("going"));
  Values arguments;
  for (const Value* input : body.inputs()) arguments.push_back(looped.add_input(input->name));
  const NodeSource gather{"Gather", "", 13};
  for (Value*& argument : std::span(arguments).subspan(carried, sequences)) {
    argument = looped.add(argument->name, gather.op_type, onnx::bind_operator(gather, 1),
                          {argument, trip});
  }
  for (Value* output : inline_graph(looped, body, arguments, nullptr))
    looped.add_output(output->name, output);
  return looped;
}

}  // namespace

bool restate_scan(Graph& graph, Node& node) {
  if (!node.is_one_of("Scan") || node.source.opset < 9 || has_constant_inputs(node)) return false;
  onnx::Attributes attributes(node.source, node.outputs.size());
  const auto setting = [&](const char* name, std::size_t i) {
    const Shape list = attributes.integers(name);
    return i < list.size() ? list[i] : 0;
  };
  const Graph& body = *attributes.graph("body");
  const auto sequences = static_cast<std::size_t>(attributes.count("num_scan_inputs"));
  const std::size_t own = node.inputs.size() - node.source.captures;
  if (own < sequences || body.inputs().size() != node.inputs.size() ||
      body.outputs().size() < std::max(own - sequences, node.outputs.size())) {
    return false;
  }
  const std::size_t carried = own - sequences;
  Shape lengths;
  for (std::size_t i = 0; i < sequences; ++i) {
    const Value* x = node.input(carried + i);
    if (x == nullptr || !x->type) return false;
    lengths.push_back(x->shape()[normalize_axis(setting("scan_input_axes", i), x->rank())]);
  }
  if (lengths[0] == 0 || std::ranges::count(lengths, lengths[0]) != std::ssize(lengths))
    return false;

  Builder b(graph, node);
  Values inputs = node.inputs;
  for (std::size_t i = 0; i < sequences; ++i) {
    Value*& x = inputs[carried + i];
    x = b.move_axis(x, setting("scan_input_axes", i), 0);
    if (setting("scan_input_directions", i) != 0) x = b.reverse(x, 0);
  }
  inputs.insert(inputs.begin(), {b.constant(Tensor::from<Index>({}, {lengths[0]})), nullptr});
  const auto looped = std::make_shared<const Graph>(as_loop_body(body, carried, sequences));
  const NodeSource loop{
      "Loop", "", node.source.opset, {{"body", looped}}, sequences + node.source.captures};
  Values outputs;
  for (const Graph::Output& output : body.outputs())
    outputs.push_back(graph.add_value(output.name));
  graph.add_node({node.name, loop, onnx::bind_operator(loop, outputs.size()), inputs, outputs},
                 &node);
  for (std::size_t i = 0; carried + i < outputs.size(); ++i) {
    const Index axis = setting("scan_output_axes", i);
    const bool reverses = setting("scan_output_directions", i) != 0;
    if (axis == 0 && !reverses) continue;
    Value*& items = outputs[carried + i];
    items = graph.add(items->name, "Transpose", std::make_shared<PlaceItems>(axis, reverses),
                      {items}, &node);
  }
  return replace_outputs(graph, node, outputs);
}

}  // namespace tercel
