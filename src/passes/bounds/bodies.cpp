#include "passes/bounds/bodies.h"

#include <algorithm>
#include <unordered_map>

#include "ops/control.h"
#include "ops/keep_rows.h"

namespace tercel::bounds {

Bodies outline(const Graph& graph, const Values& inputs, const Values& outputs) {
  Graph body;
  std::unordered_map<const Value*, Value*> inner;
  for (const Value* input : inputs) inner[input] = body.add_input(input->name, input->type);
  const auto is_inner = [&](const Value* value) { return inner.contains(value); };

  // Each value from outside has a stand-in at first, since not all that is copied will be needed.
  std::vector<std::pair<Value*, Value*>> outer;
  const auto copy_of = [&](Value* value) -> Value* {
    if (value == nullptr) return nullptr;
    if (is_inner(value)) return inner[value];
    if (value->constant) return body.add_constant(value->name, value->constant);
    const auto known = std::ranges::find(outer, value, &std::pair<Value*, Value*>::first);
    return known != outer.end()
               ? known->second
               : outer.emplace_back(value, body.add_value(value->name, value->type)).second;
  };
  for (const Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs, is_inner)) continue;
    Node copy = node;
    for (Value*& input : copy.inputs) input = copy_of(input);
    for (Value*& output : copy.outputs) {
      if (output != nullptr) output = inner[output] = body.add_value(output->name, output->type);
    }
    body.add_node(std::move(copy));
  }
  for (Value* output : outputs) body.add_output(output->name, copy_of(output));
  body.remove_dead_nodes();

  Bodies bodies;
  for (const auto& [value, stand_in] : outer) {
    if (!stand_in->is_used()) continue;
    bodies.captured.push_back(value);
    body.replace_uses(stand_in, body.add_input(value->name, value->type));
  }
  bodies.graphs.push_back(std::move(body));
  return bodies;
}

Values add_control(Site& site, Builder& b, Bodies bodies, Values inputs) {
  auto control = std::make_shared<Control>();
  for (Graph& body : bodies.graphs) {
    site.graph.expect_room_for(site.nest.nodes_in_bodies += body.nodes().size());
    control->bodies.push_back(std::make_shared<const Graph>(std::move(body)));
  }
  control->carried = control->is_loop() ? inputs.size() - 2 : 0;
  Values outputs;
  for (const auto& [name, value] :
       std::span(control->bodies[0]->outputs()).subspan(control->is_loop() ? 1 : 0))
    outputs.push_back(
        site.graph.add_value(name, outputs.size() < control->carried ? value->type : std::nullopt));
  inputs.insert(inputs.end(), bodies.captured.begin(), bodies.captured.end());
  const NodeSource source{control->is_loop() ? "Loop" : "If"};
  site.graph.add_node({b.origin().name, source, control, std::move(inputs), outputs}, &b.origin());
  return outputs;
}

Values add_spare_rows(Site& site, Builder& b, Value* rows, const TensorType& room) {
  const Values outputs{
      site.graph.add_value(rows->name + "/padded", room),
      site.graph.add_value(rows->name + "/are_real", TensorType{DType::boolean, {room.shape[0]}})};
  site.graph.add_node(
      {b.origin().name, {"AddSpareRows"}, std::make_shared<AddSpareRows>(room), {rows}, outputs},
      &b.origin());
  return outputs;
}

}  // namespace tercel::bounds
