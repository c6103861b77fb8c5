// Other spellings of a loop, as the one that is unrolled or compiled.

#include <algorithm>

#include "ops/onnx/composite.h"
#include "ops/onnx/sequences.h"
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

/// Whether a Loop's carried value `i` is a list that starts empty, gains an item on each trip, and
/// is then only stacked along axis 0.
bool is_stacked_list(const Node& loop, const Graph& body, std::size_t i) {
  const std::optional<Values> start = onnx::items_of(loop.input(2 + i));
  const Node* insert = body.inputs()[2 + i]->only_reader();
  const Node* stack = loop.outputs[i] != nullptr ? loop.outputs[i]->only_reader() : nullptr;
  if (!start || !start->empty() || insert == nullptr || !insert->is_one_of("SequenceInsert") ||
      stack == nullptr || !stack->is_one_of("ConcatFromSequence")) {
    return false;
  }
  onnx::Attributes attributes(stack->source, 1);
  return attributes.integer("axis", 0) == 0 && attributes.flag("new_axis") &&
         insert->input(0) == body.inputs()[2 + i] && insert->input(1) != nullptr &&
         insert->input(2) == nullptr && insert->output() == body.outputs()[1 + i].value &&
         insert->output()->uses() == 1;
}

/// A Loop's body that does not carry list `i`, and gives the item as its last output.
Graph without_list(const Graph& body, std::size_t i) {
  Graph changed;
  Values arguments;
  for (const Value* input : body.inputs())
    arguments.push_back(arguments.size() == 2 + i ? changed.add_value("list")
                                                  : changed.add_input(input->name));
  Values results = inline_graph(changed, body, arguments, nullptr);
  results.push_back(results[1 + i]->producer->input(1));
  results.erase(results.begin() + static_cast<Index>(1 + i));
  for (Value* result : results) changed.add_output(result->name, result);
  changed.remove_dead_nodes();
  return changed;
}

}  // namespace

bool scan_appended_list(Graph& graph, Node& node) {
  if (!node.is_one_of("Loop")) return false;
  const Graph& body = *onnx::Attributes(node.source, 1).graph("body");
  const std::size_t own = node.inputs.size() - node.source.captures;
  if (body.inputs().size() != node.inputs.size() ||
      body.outputs().size() != node.outputs.size() + 1)
    return false;
  for (std::size_t i = 0; 2 + i < own && i < node.outputs.size(); ++i) {
    if (!is_stacked_list(node, body, i)) continue;
    Node loop{node.name, node.source, nullptr, node.inputs};
    loop.inputs.erase(loop.inputs.begin() + static_cast<Index>(2 + i));
    loop.source.attributes["body"] = std::make_shared<const Graph>(without_list(body, i));
    loop.op = onnx::bind_operator(loop.source, node.outputs.size());
    Values replaced = node.outputs;
    replaced.push_back(replaced[i]->only_reader()->output());
    replaced.erase(replaced.begin() + static_cast<Index>(i));
    for (Value* output : replaced) {
      loop.outputs.push_back(output != nullptr ? graph.add_value(output->name) : nullptr);
      if (output != nullptr) graph.replace_uses(output, loop.outputs.back());
    }
    graph.add_node(std::move(loop), &node);
    return true;
  }
  return false;
}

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
