// Every value that depends on the batch holds its items one after another along axis 0. Most nodes
// treat the rows of that axis alike and apart, and so stay as they are. For the others, the items
// get an axis of their own in front, which the node does not touch.

#include "passes/carry_batch.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ops/builder.h"
#include "ops/primitive.h"

namespace tercel {
namespace {

using Source = BatchRule::Source;

Shape with_front(Index size, Shape shape) {
  shape.insert(shape.begin(), size);
  return shape;
}

class Carrier {
 public:
  Carrier(Index from, Index to) : from_(from), to_(to) {}

  std::optional<Graph> carry(const Graph& graph, const std::vector<bool>& batched) {
    for (std::size_t i = 0; i < batched.size(); ++i) {
      const Value* input = graph.inputs()[i];
      if (batched[i]) batched_.insert(input);
      twins_[input] = result_.add_input(
          input->name,
          TensorType{input->dtype(), batched[i] ? scaled(input->shape()) : input->shape()});
    }
    for (const Node& node : graph.nodes()) {
      if (!carry(node)) return std::nullopt;
    }
    for (const Graph::Output& output : graph.outputs()) {
      const Node origin{output.name, {"Expand"}};
      Builder b(result_, origin, nullptr);
      Value* value = for_each_item(b, output.value);
      if (value == nullptr) return std::nullopt;
      result_.add_output(output.name, value);
    }
    return std::move(result_);
  }

 private:
  bool is_batched(const Value* value) const { return batched_.contains(value); }
  bool divides(const Shape& shape) const {
    return shape.empty() ? from_ == 1 : shape[0] % from_ == 0;
  }

  Shape scaled(Shape shape) const {
    if (shape.empty()) return {to_};
    shape[0] = shape[0] / from_ * to_;
    return shape;
  }

  Value* twin(const Value* value) {
    if (value == nullptr) return nullptr;
    Value*& known = twins_[value];
    return known != nullptr ? known : known = result_.add_constant(value->name, value->constant);
  }

  /// The twin, repeated for each item if all share it. Null if the items had different parts of it.
  Value* for_each_item(Builder& b, const Value* value) {
    Value* x = twin(value);
    if (is_batched(value)) return x;
    if (from_ > 1) {
      if (!x->constant || !divides(x->shape())) return nullptr;
      const auto bytes = x->constant.bytes();
      const auto item = static_cast<Index>(bytes.size()) / from_;
      if (!std::equal(bytes.begin() + item, bytes.end(), bytes.begin())) return nullptr;
      x = b.slice(x, 0, 0, x->shape()[0] / from_);
    }
    return b.reshape(b.broadcast(x, with_front(to_, x->shape())), scaled(value->shape()));
  }

  bool carry(const Node& node) {
    Builder b(result_, node, nullptr);
    const bool touched = std::ranges::any_of(node.inputs, [&](Value* x) { return is_batched(x); });
    Values outputs = touched ? row_by_row(b, node) : b.add_node(node.op, twins(node));
    if (outputs.empty() && from_ > 1) return false;
    if (outputs.empty()) outputs = with_item_axis(b, node);
    if (outputs.empty()) outputs = item_by_item(b, node);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Value* output = node.outputs[i];
      if (output == nullptr) continue;
      Value* carried = touched ? b.reshape(outputs[i], scaled(output->shape())) : outputs[i];
      if (carried->producer != nullptr && !carried->is_used()) carried->name = output->name;
      twins_[output] = carried;
      if (touched) batched_.insert(output);
    }
    return true;
  }

  Values twins(const Node& node) {
    Values inputs;
    for (const Value* input : node.inputs) inputs.push_back(twin(input));
    return inputs;
  }

  /// Empty unless the node keeps the rows of axis 0 apart.
  Values row_by_row(Builder& b, const Node& node) {
    const Value* output = node.outputs.front();
    const auto* primitive = node.as<Primitive>();
    if (primitive == nullptr || output == nullptr || !divides(output->shape())) return {};
    const auto [source, mixes_rows] = primitive->batch_rule(node);
    Values inputs = twins(node);
    if (source == Source::reshaped) return {inputs[0]};
    if (mixes_rows || output->rank() == 0) return {};
    if (source == Source::first_input) {
      return shares_later_inputs(node) ? b.add_node(node.op, inputs) : Values();
    }

    const bool joins = source == Source::every_input;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Value* input = node.input(i);
      if (input == nullptr) continue;
      const bool has_rows =
          joins || (input->rank() == output->rank() && input->shape()[0] == output->shape()[0]);
      if (is_batched(input) && !has_rows) return {};
      if (joins || (has_rows && input->shape()[0] > 1)) inputs[i] = for_each_item(b, input);
      if (inputs[i] == nullptr) return {};
    }
    if (source == Source::repeated) return {b.broadcast(inputs[0], scaled(output->shape()))};
    return b.add_node(node.op, inputs);
  }

  bool shares_later_inputs(const Node& node) const {
    return std::none_of(node.inputs.begin() + 1, node.inputs.end(),
                        [&](const Value* x) { return is_batched(x); });
  }

  /// Empty unless the node is one that can be told to pass over a new first axis.
  Values with_item_axis(Builder& b, const Node& node) {
    const Value* output = node.outputs.front();
    const auto* primitive = node.as<Primitive>();
    if (primitive == nullptr || output == nullptr) return {};
    const Source source = primitive->batch_rule(node).source;
    const std::shared_ptr<const Primitive> moved = primitive->behind_new_axis();
    if (!moved && source != Source::repeated) return {};
    if (source == Source::first_input && !shares_later_inputs(node)) return {};

    Values inputs = twins(node);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Value* input = node.input(i);
      if (input == nullptr) continue;
      Shape shape = input->shape();
      if (is_batched(input)) {
        shape.insert(shape.begin(), std::max<Index>(output->rank() - input->rank(), 0), 1);
        inputs[i] = b.reshape(inputs[i], with_front(to_, shape));
      } else if (source == Source::every_input) {
        inputs[i] = b.broadcast(inputs[i], with_front(to_, shape));
      }
    }
    return moved ? b.add_node(moved, inputs)
                 : Values{b.broadcast(inputs[0], with_front(to_, output->shape()))};
  }

  /// Right for any operator: a copy of the node for each item.
  Values item_by_item(Builder& b, const Node& node) {
    result_.expect_room_for(to_);
    std::vector<Values> parts(node.outputs.size());
    for (Index item = 0; item < to_; ++item) {
      Values inputs = twins(node);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!is_batched(node.input(i))) continue;
        const Index rows = inputs[i]->shape()[0] / to_;
        inputs[i] = b.reshape(b.slice(inputs[i], 0, item * rows, rows), node.input(i)->shape());
      }
      const Values results = b.add_node(node.op, inputs);
      for (std::size_t i = 0; i < parts.size() && i < results.size(); ++i) {
        parts[i].push_back(results[i]->rank() == 0 ? b.reshape(results[i], {1}) : results[i]);
      }
    }
    Values outputs;
    for (const Values& items : parts)
      outputs.push_back(items.empty() ? nullptr : b.concat(items, 0));
    return outputs;
  }

  Index from_;
  Index to_;
  Graph result_;
  std::unordered_map<const Value*, Value*> twins_;
  std::unordered_set<const Value*> batched_;
};

}  // namespace

std::optional<Graph> carry_batch(const Graph& graph, const std::vector<bool>& batched, Index from,
                                 Index to) {
  return Carrier(from, to).carry(graph, batched);
}

}  // namespace tercel
