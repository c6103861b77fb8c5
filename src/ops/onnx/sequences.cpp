// Lists of tensors, which PyTorch writes for unbind, chunk, split and Python's own lists.

#include "ops/onnx/sequences.h"

#include <algorithm>

#include "graph/body_types.h"
#include "ops/interpreter.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/views.h"

namespace tercel::onnx {
namespace {

/// Each change copies the list, so building one takes the square of its length.
constexpr Index longest_sequence = 10'000;

void expect_short(Index length) {
  if (length <= longest_sequence) return;
  fail("a sequence of {} tensors is past the limit of {}", length, longest_sequence);
}

Tensor sequence_of(std::vector<Tensor> items, DType if_empty) {
  expect_short(std::ssize(items));
  const DType dtype = items.empty() ? if_empty : items.front().dtype();
  return Tensor::sequence(dtype, std::move(items));
}

/// Counted from the front. With `may_be_end` it may be just past the last item.
Index position_among(const Tensor& stated, std::size_t items, bool may_be_end = false) {
  const auto count = static_cast<Index>(items);
  const Index position = integer_scalar(stated);
  if (position < -count || position >= count + (may_be_end ? 1 : 0)) {
    fail("there is no position {} in a sequence of {}", position, count);
  }
  return position < 0 ? position + count : position;
}

/// The value of an input that may be left out.
Tensor argument_of(const Operands& inputs, std::size_t index) {
  return inputs.has(index) ? inputs.value(index) : Tensor();
}

bool is_known_or_absent(const Value* value) { return value == nullptr || value->constant; }
Tensor constant_or_absent(const Value* value) {
  return value != nullptr ? value->constant : Tensor();
}

/// Runs `make`, which is written for a graph, on tensors.
std::vector<Tensor> made_from(const std::vector<Tensor>& tensors, const auto& make) {
  Graph scratch;
  const Node origin;
  Builder b(scratch, origin, nullptr);
  Values values;
  for (const Tensor& tensor : tensors) values.push_back(b.constant(tensor));
  std::vector<Tensor> results;
  for (const Value* result : make(b, values)) results.push_back(result->constant);
  return results;
}

Value* add_untyped(Graph& graph, const Node& node, const char* op_type,
                   std::shared_ptr<const Operator> op, const Values& inputs) {
  Value* output = graph.add_value(text("{}/{}", node.name, op_type));
  graph.add_node({node.name, {op_type}, std::move(op), inputs, {output}}, &node);
  return output;
}

/// SequenceConstruct and SequenceEmpty.
struct SequenceConstruct final : SequenceOperator {
  DType dtype = DType::f32;

  SequenceConstruct() = default;
  explicit SequenceConstruct(Attributes& a) : dtype(a.dtype("dtype").value_or(DType::f32)) {}

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    std::vector<Tensor> all(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) all[i] = inputs.value(i);
    outputs = {sequence_of(std::move(all), dtype)};
  }

  std::optional<Values> items(const Node& node) const override {
    if (std::ranges::count(node.inputs, nullptr) > 0) fail("an input is missing");
    return node.inputs;
  }
};

struct SequenceLength final : SequenceOperator {
  static Tensor length_of(const auto& all) { return Tensor::from<Index>({}, {std::ssize(all)}); }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    outputs = {length_of(inputs.value(0).items())};
  }

  Value* simplify(Graph& graph, const Node& node) const override {
    const std::optional<Values> all = items_of(node.input(0));
    return all ? graph.add_constant("length", length_of(*all)) : nullptr;
  }
};

struct SequenceAt final : SequenceOperator {
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const std::vector<Tensor>& all = inputs.value(0).items();
    outputs = {all[position_among(inputs.value(1), all.size())]};
  }

  Value* simplify(Graph& /*graph*/, const Node& node) const override {
    const std::optional<Values> all = items_of(node.input(0));
    const Tensor position = constant_or_absent(node.input(1));
    return all && position ? (*all)[position_among(position, all->size())] : nullptr;
  }
};

struct SequenceInsert final : SequenceOperator {
  template <class Item>
  static std::vector<Item> with(std::vector<Item> all, const Item& item, const Tensor& position) {
    all.insert(position ? all.begin() + position_among(position, all.size(), true) : all.end(),
               item);
    return all;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    outputs = {sequence_of(with(inputs.value(0).items(), inputs.value(1), argument_of(inputs, 2)),
                           inputs.dtype(1))};
  }

  Value* simplify(Graph& graph, const Node& node) const override {
    const std::optional<Values> all = items_of(node.input(0));
    if (!all || node.input(1) == nullptr || !is_known_or_absent(node.input(2))) return nullptr;
    return add_sequence(graph, node, with(*all, node.input(1), constant_or_absent(node.input(2))));
  }
};

struct SequenceErase final : SequenceOperator {
  template <class Item>
  static std::vector<Item> without(std::vector<Item> all, const Tensor& position) {
    const Tensor last = Tensor::from<Index>({}, {-1});
    all.erase(all.begin() + position_among(position ? position : last, all.size()));
    return all;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    outputs = {
        sequence_of(without(inputs.value(0).items(), argument_of(inputs, 1)), inputs.dtype(0))};
  }

  Value* simplify(Graph& graph, const Node& node) const override {
    const std::optional<Values> all = items_of(node.input(0));
    if (!all || !is_known_or_absent(node.input(1))) return nullptr;
    return add_sequence(graph, node, without(*all, constant_or_absent(node.input(1))));
  }
};

struct SplitToSequence final : SequenceOperator {
  Index stated_axis;
  bool keeps_axis;

  explicit SplitToSequence(Attributes& a)
      : stated_axis(a.integer("axis", 0)), keeps_axis(a.flag("keepdims", true)) {}

  /// `split` lists the sizes, or is that of each piece but the last, or is absent for ones.
  static Shape sizes_of(Index length, const Tensor& split) {
    if (split && split.rank() > 0) return integers(split);
    const Index size = split ? integer_scalar(split) : 1;
    if (size < 1) fail("it cannot split into pieces of {}", size);
    expect_short(length / size);
    Shape sizes(length / size, size);
    if (length % size != 0) sizes.push_back(length % size);
    return sizes;
  }

  Values pieces(Builder& b, Value* x, const Tensor& split) const {
    const Index axis = normalize_axis(stated_axis, x->rank());
    const Index length = x->shape()[axis];
    const Shape sizes = sizes_of(length, split);
    expect_short(std::ssize(sizes));
    Shape without_axis = x->shape();
    without_axis.erase(without_axis.begin() + axis);
    Values all;
    Index start = 0;
    for (const Index size : sizes) {
      Value* piece = b.slice(x, axis, start, size);
      all.push_back(split || keeps_axis ? piece : b.reshape(piece, without_axis));
      start += size;
    }
    if (start != length) fail("cannot split an axis of {} into [{}]", length, join(sizes));
    return all;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const auto split = [&](Builder& b, const Values& x) {
      return pieces(b, x.front(), argument_of(inputs, 1));
    };
    outputs = {sequence_of(made_from({inputs.value(0)}, split), inputs.dtype(0))};
  }

  Value* simplify(Graph& graph, const Node& node) const override {
    Value* x = node.input(0);
    if (x == nullptr) return nullptr;
    if (!x->type || !is_known_or_absent(node.input(1))) return as_split(graph, node);
    Builder b(graph, node);
    return add_sequence(graph, node, pieces(b, x, constant_or_absent(node.input(1))));
  }

  /// A list of sizes says how many pieces there are, even if the data decide how long each is.
  Value* as_split(Graph& graph, const Node& node) const {
    constexpr Index most_pieces = 256;
    constexpr Index opset_with_sizes_as_input = 13;
    const Value* sizes = node.input(1);
    if (sizes == nullptr || !sizes->type || sizes->rank() != 1 || sizes->size() == 0 ||
        sizes->size() > most_pieces) {
      return nullptr;
    }
    const std::string& name = node.name.empty() ? node.output()->name : node.name;
    Values parts(sizes->size());
    for (Value*& part : parts) part = graph.add_value(name);
    const NodeSource source{"Split", "", opset_with_sizes_as_input, {{"axis", stated_axis}}};
    graph.add_node({name, source, bind_operator(source, parts.size()), node.inputs, parts}, &node);
    return add_sequence(graph, node, parts);
  }
};

struct ConcatFromSequence final : SequenceOperator {
  Index axis = 0;
  bool stacks = true;

  ConcatFromSequence() = default;
  explicit ConcatFromSequence(Attributes& a)
      : axis(a.integer("axis")), stacks(a.flag("new_axis")) {}

  Value* joined(Builder& b, Values all) const {
    for (Value*& item : all) {
      if (!stacks) break;
      Shape shape = item->shape();
      shape.insert(shape.begin() + normalize_axis(axis, item->rank() + 1), 1);
      item = b.reshape(item, shape);
    }
    return b.concat(all, axis);
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const std::vector<Tensor>& all = inputs.value(0).items();
    if (all.empty()) {
      outputs = {Tensor({inputs.dtype(0), {0}})};  // A picture with nothing in it is no fault.
      return;
    }
    outputs = made_from(all, [&](Builder& b, const Values& x) { return Values{joined(b, x)}; });
  }

  Value* simplify(Graph& graph, const Node& node) const override {
    std::optional<Values> all = items_of(node.input(0));
    if (!all || all->empty()) return nullptr;
    Builder b(graph, node);
    if (std::ranges::all_of(*all, [](const Value* item) { return item->type.has_value(); }))
      return joined(b, *all);
    for (Value*& item : *all) {
      if (!stacks) break;
      item = add_unexpanded(graph, node, "Unsqueeze",
                            {item, b.constant(Tensor::from<Index>({1}, {axis}))});
    }
    return add_unexpanded(graph, node, "Concat", *all, {{"axis", axis}});
  }
};

/// Runs its body on each item of its sequences. Its other inputs go to every run whole.
struct SequenceMap final : SequenceOperator {
  std::shared_ptr<const Graph> body;
  std::size_t captures;

  explicit SequenceMap(Attributes& a) : body(a.graph("body")), captures(a.source().captures) {
    a.integers(body_types);  // They matter only to other runtimes.
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const std::size_t length = inputs.value(0).items().size();
    std::vector<std::vector<Tensor>> mapped(body->outputs().size());
    for (std::size_t item = 0; item < length; ++item) {
      std::vector<Tensor> arguments;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Tensor& input = inputs.value(i);
        const bool is_mapped = i + captures < inputs.size() && input.is_sequence();
        if (is_mapped && input.items().size() != length) fail("its sequences differ in length");
        arguments.push_back(is_mapped ? input.items()[item] : input);
      }
      const std::vector<Tensor> results = interpret(*body, arguments);
      for (std::size_t i = 0; i < mapped.size(); ++i) mapped[i].push_back(results[i]);
    }
    for (std::vector<Tensor>& all : mapped)
      outputs.push_back(sequence_of(std::move(all), inputs.dtype(0)));
  }
};

}  // namespace

std::optional<Values> items_of(const Value* sequence) {
  while (sequence != nullptr && sequence->producer != nullptr &&
         sequence->producer->is_one_of("Identity")) {
    sequence = sequence->producer->input(0);
  }
  const auto* maker = producer_as<SequenceOperator>(sequence);
  return maker != nullptr ? maker->items(*sequence->producer) : std::nullopt;
}

Value* add_unexpanded(Graph& graph, const Node& node, const char* op_type, const Values& inputs,
                      StatedAttributes attributes) {
  constexpr Index opset = 17;
  const NodeSource source{op_type, "", opset, std::move(attributes)};
  Value* output = add_untyped(graph, node, op_type, bind_operator(source, 1), inputs);
  output->producer->source = source;
  return output;
}

Value* add_sequence(Graph& graph, const Node& node, const Values& items) {
  expect_short(std::ssize(items));
  return add_untyped(graph, node, "SequenceConstruct", std::make_shared<SequenceConstruct>(),
                     items);
}

Value* add_stack(Graph& graph, const Node& node, const Values& items) {
  return add_untyped(graph, node, "ConcatFromSequence", std::make_shared<ConcatFromSequence>(),
                     {add_sequence(graph, node, items)});
}

Definitions sequence_operators() {
  constexpr std::string_view if_fixed = "if shapes and constants decide the sequence";
  return {
      {"ConcatFromSequence", bind<ConcatFromSequence>, if_fixed},
      {"SequenceAt", bind<SequenceAt>, if_fixed},
      {"SequenceConstruct", bind<SequenceConstruct>, if_fixed},
      {"SequenceEmpty", bind<SequenceConstruct>, if_fixed},
      {"SequenceErase", bind<SequenceErase>, if_fixed},
      {"SequenceInsert", bind<SequenceInsert>, if_fixed},
      {"SequenceLength", bind<SequenceLength>, if_fixed},
      {"SequenceMap", bind<SequenceMap>, if_fixed},
      {"SplitToSequence", bind<SplitToSequence>, if_fixed},
  };
}

}  // namespace tercel::onnx
