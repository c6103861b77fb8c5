#include "passes/restate/restatement.h"

#include "base/strings.h"

namespace tercel {

Restatement::Restatement(Graph& graph, Node& node, Index opset, DType float_type)
    : graph_(graph),
      node_(node),
      stated_(node.source),
      origin_{node.name, {"", "", opset}, nullptr, {}, node.outputs},
      float_type_(float_type),
      read_(stated_, node.outputs.size()),
      builder_(graph, origin_, &node) {}

bool Restatement::is(std::string_view op_types) const {
  return is_listed(stated_.op_type, op_types);
}

StatedAttributes Restatement::keep(std::string_view names) {
  StatedAttributes kept;
  for (const auto& [name, value] : stated_.attributes) {
    if (!is_listed(name, names)) continue;
    read_.ignore({name});
    kept.emplace(name, value);
  }
  return kept;
}

Value* Restatement::input(std::size_t index) const {
  if (optional(index) == nullptr) fail("input {} is missing; export the model again", index);
  return optional(index);
}

Value* Restatement::add(const std::string& op_type, Values inputs, StatedAttributes attributes) {
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
  return builder_.add_stated(op_type, std::move(inputs), std::move(attributes));
}

Values Restatement::add_several(std::size_t outputs, const std::string& op_type, Values inputs) {
  Value* first = add(op_type, std::move(inputs));
  Node whole = *first->producer;
  graph_.remove_node(*first->producer);
  while (whole.outputs.size() < outputs) {
    whole.outputs.push_back(graph_.add_value(text("{}_{}", first->name, whole.outputs.size())));
  }
  return graph_.add_node(std::move(whole), &node_).outputs;
}

bool Restatement::become(Value* result) {
  read_.expect_all_taken();
  Node& last = *result->producer;
  node_.source = last.source;
  graph_.set_inputs(node_, last.inputs);
  graph_.remove_node(last);
  return true;
}

}  // namespace tercel
