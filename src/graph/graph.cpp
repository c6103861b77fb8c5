#include "graph/graph.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "graph/limits.h"

namespace tercel {
namespace {

bool is_used(const Value* value) { return value != nullptr && value->is_used(); }

}  // namespace

bool Node::is_one_of(std::string_view op_types) const {
  return is_listed(source.op_type, op_types);
}

bool Node::has_fixed_types() const {
  const auto fixed = [](const Value* value) { return value == nullptr || value->type; };
  return std::ranges::all_of(inputs, fixed) && std::ranges::all_of(outputs, fixed);
}

Operands Node::operands() const {
  std::vector<Operand> result;
  result.reserve(inputs.size());
  for (const Value* value : inputs) {
    result.push_back(value == nullptr ? Operand{} : Operand{value->type.value(), value->constant});
  }
  return Operands(std::move(result));
}

std::string Node::describe() const {
  const bool unnamed = name.empty() && !outputs.empty() && output() != nullptr;
  return printable(text("node '{}' ({})", unnamed ? output()->name : name, source.op_type));
}

Graph Graph::clone() const {
  Graph copy;
  std::unordered_map<const Value*, Value*> twins{{nullptr, nullptr}};
  const auto twin = [&](const Value* value) {
    auto [entry, added] = twins.try_emplace(value);
    if (added) {
      entry->second =
          &copy.values_.emplace_back(Value{value->name, value->type, value->constant, value->view});
    }
    return entry->second;
  };
  for (const Value* input : inputs_) copy.inputs_.push_back(twin(input));
  for (Node node : nodes_) {
    for (Value*& value : node.inputs) value = twin(value);
    for (Value*& value : node.outputs) value = twin(value);
    copy.add_node(std::move(node));
  }
  for (const Output& output : outputs_) copy.add_output(output.name, twin(output.value));
  return copy;
}

Value* Graph::add_value(std::string name, std::optional<TensorType> type) {
  return &values_.emplace_back(Value{std::move(name), std::move(type)});
}

Value* Graph::add_constant(std::string name, Tensor constant) {
  Value* value = add_value(std::move(name), constant.type());
  value->constant = std::move(constant);
  return value;
}

Value* Graph::add_input(std::string name, std::optional<TensorType> type) {
  return inputs_.emplace_back(add_value(std::move(name), std::move(type)));
}

void Graph::add_output(std::string name, Value* value) {
  value->output_positions.push_back(outputs_.size());
  outputs_.push_back({std::move(name), value});
}

void Graph::clear_outputs() {
  for (const Output& output : outputs_) output.value->output_positions.clear();
  outputs_.clear();
}

void Graph::expect_room_for(std::size_t nodes) const {
  if (nodes > max_nodes - nodes_.size())
    fail("the model grows past the limit of {} nodes", max_nodes);
}

Node& Graph::add_node(Node node, const Node* before) {
  expect_room_for(1);
  const auto added = nodes_.insert(position(before), std::move(node));
  positions_[&*added] = added;
  set_inputs(*added, std::exchange(added->inputs, {}));
  for (Value* output : added->outputs) {
    if (output != nullptr) output->producer = &*added;
  }
  return *added;
}

Value* Graph::add(std::string name, std::string op_type, std::shared_ptr<const Operator> op,
                  std::vector<Value*> inputs, const Node* before) {
  Node node{name, {std::move(op_type)}, std::move(op), std::move(inputs)};
  std::optional<TensorType> type;
  if (node.has_fixed_types()) {
    const auto types = in_context(node.describe(), [&] { return node.op->infer(node.operands()); });
    if (types) type = types->front();
  }
  node.outputs = {add_value(std::move(name), std::move(type))};
  return add_node(std::move(node), before).output();
}

void Graph::set_input(Node& node, std::size_t index, Value* value) {
  if (index >= node.inputs.size()) node.inputs.resize(index + 1);
  if (Value* old = std::exchange(node.inputs[index], value)) {
    old->readers.erase(std::ranges::find(old->readers, &node));
  }
  if (value != nullptr) value->readers.push_back(&node);
}

void Graph::set_inputs(Node& node, std::vector<Value*> values) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) set_input(node, i, nullptr);
  node.inputs.clear();
  for (std::size_t i = 0; i < values.size(); ++i) set_input(node, i, values[i]);
}

void Graph::set_output(std::size_t index, Value* value) {
  std::erase(std::exchange(outputs_[index].value, value)->output_positions, index);
  value->output_positions.push_back(index);
}

void Graph::replace_uses(Value* from, Value* to) {
  for (Node* reader : std::exchange(from->readers, {})) {
    *std::ranges::find(reader->inputs, from) = to;
    to->readers.push_back(reader);
  }
  for (const std::size_t index : std::exchange(from->output_positions, {})) {
    outputs_[index].value = to;
    to->output_positions.push_back(index);
  }
}

bool Graph::is_before(const Node& first, const Node& second) const {
  auto after_first = positions_.at(&first);
  auto after_second = positions_.at(&second);
  while (true) {
    if (++after_first == nodes_.end()) return false;
    if (&*after_first == &second || ++after_second == nodes_.end()) return true;
    if (&*after_second == &first) return false;
  }
}

void Graph::move_node(const Node& node, const Node* before) {
  nodes_.splice(position(before), nodes_, position(&node));
}

void Graph::remove_node(Node& node) {
  set_inputs(node, {});
  for (Value* output : node.outputs) {
    if (output != nullptr && output->producer == &node) output->producer = nullptr;
  }
  nodes_.erase(positions_.extract(&node).mapped());
}

void Graph::remove_dead_nodes() {
  for (auto next = nodes_.end(); next != nodes_.begin();) {
    Node& node = *std::prev(next);
    if (std::ranges::any_of(node.outputs, is_used)) {
      --next;
    } else {
      remove_node(node);
    }
  }
  for (Value& value : values_) {
    if (!is_used(&value)) value.constant = {};
  }
}

std::list<Node>::iterator Graph::position(const Node* node) {
  return node == nullptr ? nodes_.end() : positions_.at(node);
}

}  // namespace tercel
