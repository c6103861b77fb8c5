// The body of an If or a Loop is specialised and bounded like any graph, for its inputs' twins. Its
// results come back with their real sizes, and get spare rows again if anything computes with them.

#include <algorithm>

#include "ops/keep_rows.h"
#include "ops/onnx/attributes.h"
#include "ops/reference.h"
#include "ops/trips.h"
#include "passes/bounds/bodies.h"
#include "passes/folding.h"
#include "passes/pipeline.h"

namespace tercel::bounds {
namespace {

const Graph& subgraph_of(const Call& call, const char* name) {
  return *onnx::Attributes(call.node.source, 1).graph(name);
}

bool can_pass_to_body(const Twin& x) {
  return x.data != nullptr && !x.elastic && !x.data->constant.is_sequence();
}

/// The graph that a subgraph is copied into, while it gets its inputs.
class Shell {
 public:
  explicit Shell(const Call& call) : call_(call) {}

  Graph graph;
  Values captured;

  Value* own_input(const std::string& name, const TensorType& type) {
    types_.push_back(type);
    return graph.add_input(name);
  }

  /// What stands for an outer value. Call this after all of `own_input`.
  Value* capture(const Twin& outer) {
    const Twin x = packed(call_.b, call_.sets, outer);
    if (x.rows == nullptr && x.data->constant)
      return graph.add_constant(x.data->name, x.data->constant);
    if (x.rows == nullptr) return input_for(x.data);
    Value* real = graph.add_value(x.data->name);
    graph.add_node({call_.node.name,
                    {"KeepRows"},
                    std::make_shared<KeepRows>(x.axis),
                    {input_for(x.data), input_for(x.rows->are_real)},
                    {real}});
    return real;
  }

  Graph finish() const {
    Graph body = specialize(graph, types_);
    Site site{body, call_.site.nest};
    std::map<const Value*, const Rows*> rows;
    std::map<const Value*, Twin> given;
    for (const Node& node : body.nodes()) {
      if (!node.as<KeepRows>()) continue;
      Value* flags = node.input(1);
      if (!rows.contains(flags))
        rows[flags] = site.sets.add({flags, true, flags->size() <= few_rows});
      given[node.output()] = {node.input(0), rows[flags], node.as<KeepRows>()->axis};
    }
    bound_graph(site, given);
    return body;
  }

 private:
  Value* input_for(Value* outer) {
    Value*& input = inputs_[outer];
    if (input != nullptr) return input;
    captured.push_back(outer);
    return input = own_input(outer->name, outer->type.value());
  }

  const Call& call_;
  TensorTypes types_;
  std::map<const Value*, Value*> inputs_;
};

/// Such a value can stay on the host as it is.
bool is_only_reshaped(const Value* value) {
  return value == nullptr || std::ranges::all_of(value->readers, [&](const Node* reader) {
           return only_reshapes_on_host(*reader) && reader->input(0) == value &&
                  is_only_reshaped(reader->output());
         });
}

/// A twin for rows that the host has, if there are at most `bound`. It has the Rows of `like`,
/// which get to be its own if they are null.
Twin with_room(const Call& call, Value* real, TensorType item, Index bound, const Rows*& like) {
  item.shape[0] = 1;
  if (bound < 2 || item.size() == 0 || bound > largest_twin / item.size()) return {real};
  item.shape[0] = bound;
  const Values padded = add_spare_rows(call.site, call.b, real, item);
  if (like == nullptr) like = call.sets.add({padded[1], true, true});
  return {padded[0], like};
}

const Value* past_identities(const Value* value) {
  while (value->producer != nullptr && value->producer->is_one_of("Identity") &&
         value->producer->input(0) != nullptr)
    value = value->producer->input(0);
  return value;
}

/// What a Loop does with a value that it carries.
enum class Fate : std::uint8_t { kept, appended_to, changed };

Fate fate_of(const Value* input, const Value* output, const Twin& initial) {
  const Value* result = past_identities(output);
  if (result == input) return Fate::kept;
  const Node* reader = input->only_reader();
  if (reader != nullptr && reader->is_one_of("Cast")) {
    input = reader->output();
    reader = input != nullptr ? input->only_reader() : nullptr;
  }
  const bool appends = reader != nullptr && reader == result->producer &&
                       reader->is_one_of("Concat") && reader->input(0) == input &&
                       result->uses() == 1 && output->uses() == 1 &&
                       (result == output || output->producer->input(0) == result) &&
                       onnx::Attributes(reader->source, 1).integer("axis", 1) == 0;
  return appends && initial.rows == nullptr && initial.has_true_values() && initial.data->rank() > 0
             ? Fate::appended_to
             : Fate::changed;
}

TensorType without_rows(TensorType type) {
  if (type.rank() > 0) type.shape[0] = 0;
  return type;
}

class LoopRule {
 public:
  LoopRule(const Call& call, const Graph& stated, std::size_t carried)
      : call_(call), stated_(stated), shell_(call) {
    for (std::size_t i = 0; i < carried; ++i)
      fates_.push_back(fate_of(stated.inputs()[2 + i], stated.outputs()[1 + i].value, initial(i)));
    fates_.resize(stated.outputs().size() - 1, Fate::appended_to);
    carried_ = carried;
  }

  Twins apply() {
    Builder& b = call_.b;
    Values inputs{
        call_.input(0).data != nullptr ? call_.input(0).data : b.filled(max_trips + 1, DType::i64),
        call_.input(1).data != nullptr ? call_.input(1).data : b.filled(1, DType::boolean)};
    for (const std::size_t i : having(Fate::changed)) {
      if (initial(i).rows != nullptr || !initial(i).has_true_values()) return {};
      inputs.push_back(initial(i).data);
    }
    Graph body = make_body();
    if (!has_steady_types(body, inputs)) return {};
    const Tensor always = body.outputs()[0].value->constant;
    is_counted_ = always && integer_scalar(always) != 0 && inputs[1]->constant &&
                  integer_scalar(inputs[1]->constant) != 0;
    TensorTypes items;
    for (const Graph::Output& output : std::span(body.outputs()).subspan(inputs.size() - 1))
      items.push_back(output.value->type.value());

    Bodies bodies{.captured = shell_.captured};
    bodies.graphs.push_back(std::move(body));
    const Values outputs = add_control(call_.site, b, std::move(bodies), inputs);
    Twins twins(fates_.size());
    auto output = outputs.begin();
    auto item = items.begin();
    for (const std::size_t i : having(Fate::kept)) twins[i] = initial(i);
    for (const std::size_t i : having(Fate::changed)) twins[i] = {*output++};
    for (const std::size_t i : having(Fate::appended_to)) {
      twins[i] = appended(i, *output++, *item++);
      if (twins[i].data == nullptr) return {};
    }
    return twins;
  }

 private:
  const Twin& initial(std::size_t i) const { return call_.input(2 + i); }

  std::vector<std::size_t> having(Fate fate) const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < fates_.size(); ++i) {
      if (fates_[i] == fate) found.push_back(i);
    }
    return found;
  }

  /// Each trip appends to nothing, so that its result is just what it adds.
  Graph make_body() {
    Graph& graph = shell_.graph;
    Builder b(graph, call_.node, nullptr);
    Values arguments(call_.inputs.size());
    arguments[0] = shell_.own_input("trip", {DType::i64, {}});
    arguments[1] = b.filled(1, DType::boolean);
    for (const std::size_t i : having(Fate::changed))
      arguments[2 + i] = shell_.own_input("carried", initial(i).data->type.value());
    for (std::size_t i = 0; 2 + i < arguments.size(); ++i) {
      if (i >= carried_ || fates_[i] == Fate::kept) {
        arguments[2 + i] = shell_.capture(initial(i));
      } else if (fates_[i] == Fate::appended_to) {
        arguments[2 + i] = b.constant(Tensor(without_rows(initial(i).data->type.value())));
      }
    }
    const Values results = inline_graph(graph, stated_, arguments, nullptr);
    const bool is_plain_count = call_.input(0).data != nullptr && call_.input(1).data == nullptr;
    graph.add_output("going", is_plain_count ? arguments[1] : results[0]);
    for (const Fate fate : {Fate::changed, Fate::appended_to}) {
      for (const std::size_t i : having(fate))
        graph.add_output(results[1 + i]->name, results[1 + i]);
    }
    Graph body = shell_.finish();

    // A scanned output gains an axis.
    Builder last(body, call_.node, nullptr);
    const std::size_t scanned = fates_.size() - carried_;
    for (std::size_t i = body.outputs().size() - scanned; i < body.outputs().size(); ++i) {
      Value* item = body.outputs()[i].value;
      if (!item->type) continue;
      Shape shape = item->shape();
      shape.insert(shape.begin(), 1);
      body.set_output(i, last.reshape(item, shape));
    }
    return body;
  }

  bool has_steady_types(const Graph& body, const Values& inputs) const {
    const auto is_tensor = [](const Graph::Output& x) {
      return x.value->type && !x.value->constant.is_sequence();
    };
    if (!std::ranges::all_of(body.outputs(), is_tensor)) return false;
    auto output = body.outputs().begin() + 1;
    for (const Value* input : std::span(inputs).subspan(2)) {
      if ((output++)->value->type != input->type) return false;
    }
    for (const std::size_t i : having(Fate::appended_to)) {
      const TensorType& item = (output++)->value->type.value();
      if (i < carried_ && without_rows(item) != without_rows(initial(i).data->type.value()))
        return false;
    }
    return true;
  }

  /// The twin of output `i`, from what the trips have appended to it. Without data if it has none.
  Twin appended(std::size_t i, Value* real, const TensorType& item) {
    const bool has_start = i < carried_ && initial(i).data->shape()[0] > 0;
    const Value* stated = i < call_.node.outputs.size() ? call_.node.outputs[i] : nullptr;
    const Tensor limit = call_.constant(0);
    const Tensor& symbol = call_.input(0).symbols;
    const Rows* counted = symbol ? call_.sets.named_by(integer_scalar(symbol)) : nullptr;
    const Index most = limit ? integer_scalar(limit) : counted != nullptr ? counted->bound() : 0;
    const Index each = item.shape[0];

    Builder& b = call_.b;
    Twin twin{real};
    if (is_counted_ && limit && most > 0 && most <= max_trips) {
      real->type = item;
      real->type->shape[0] *= most;
      element_count(real->shape());
    } else if ((has_start || !is_only_reshaped(stated)) && most <= max_trips) {
      const Rows*& rows = rows_[each];
      if (is_counted_ && counted != nullptr && each > 0)
        rows = call_.sets.repeated(b, call_.sets.leading(b, counted), each);
      twin = with_room(call_, real, item, most * each, rows);
    }
    if (!has_start) return twin;
    if (!twin.data->type) return {};
    Value* all = b.concat({initial(i).data, twin.data}, 0);
    return {all, twin.rows != nullptr ? call_.sets.joined(b, {initial(i), twin}, 0) : nullptr};
  }

  const Call& call_;
  const Graph& stated_;
  Shell shell_;
  std::vector<Fate> fates_;  ///< Of each output. Those that are scanned count as appended to.
  std::size_t carried_;
  bool is_counted_ = false;            ///< It makes all the trips that input 0 allows.
  std::map<Index, const Rows*> rows_;  ///< By how many of them a trip adds.
};

/// The most that one output of a body can be, and what decides its rows: their flags, or nothing.
struct Extent {
  std::optional<TensorType> type;
  const Value* flags = nullptr;
};

Extent extent_of(const Value& output) {
  if (output.constant.is_sequence()) return {};
  const auto* cut = producer_as<KeepRows>(&output);
  if (cut == nullptr || cut->axis != 0) return {output.type};
  return {output.producer->input(0)->type, output.producer->input(1)};
}

}  // namespace

Twins bound_loop(const Call& call) {
  const Graph& body = subgraph_of(call, "body");
  const std::size_t own = call.inputs.size() - call.node.source.captures;
  const auto is_one_number = [](const Twin& x) {
    return x.data == nullptr || (x.rows == nullptr && x.data->size() == 1);
  };
  if (call.is_guarded || own < 2 || body.inputs().size() != call.inputs.size() ||
      body.outputs().size() < own - 1 || !is_one_number(call.input(0)) ||
      !is_one_number(call.input(1)) ||
      !std::all_of(call.inputs.begin() + 2, call.inputs.end(), can_pass_to_body)) {
    return {};
  }
  // A plain count ignores the condition, but still hands it from trip to trip.
  const Value* going = body.inputs()[1];
  if (call.input(1).data == nullptr && going->is_used() &&
      past_identities(body.outputs()[0].value) != going)
    return {};
  return LoopRule(call, body, own - 2).apply();
}

Twins bound_branch(const Call& call) {
  if (call.is_guarded || call.inputs.empty() || call.input(0).rows != nullptr ||
      !std::ranges::all_of(call.inputs, can_pass_to_body)) {
    return {};
  }
  Shell shell(call);
  Values arguments;
  for (const Twin& input : std::span(call.inputs).subspan(1))
    arguments.push_back(shell.capture(input));
  Bodies bodies{.captured = shell.captured};
  std::vector<Extent> extents[2];
  for (const char* name : {"then_branch", "else_branch"}) {
    shell.graph.clear_outputs();
    for (Value* result : inline_graph(shell.graph, subgraph_of(call, name), arguments, nullptr))
      shell.graph.add_output(result->name, result);
    const Graph& body = bodies.graphs.emplace_back(shell.finish());
    for (const Graph::Output& output : body.outputs()) {
      // A sequence cannot leave a plan.
      const Extent extent = extent_of(*output.value);
      if (!extent.type && !producer_as<KeepRows>(output.value)) return {};
      extents[bodies.graphs.size() - 1].push_back(extent);
    }
  }
  if (extents[0].size() != extents[1].size()) return {};

  Twins twins;
  std::map<std::tuple<const Value*, Index, const Value*, Index>, const Rows*> rows;
  for (Value* real : add_control(call.site, call.b, std::move(bodies), {call.input(0).data})) {
    const std::size_t i = twins.size();
    const auto& [a, a_flags] = extents[0][i];
    const auto& [b, b_flags] = extents[1][i];
    Twin& twin = twins.emplace_back(Twin{real});
    if (!a || !b || without_rows(*a) != without_rows(*b)) continue;
    if (a == b && a_flags == nullptr && b_flags == nullptr) {
      real->type = a;
    } else if (i < call.node.outputs.size() && !is_only_reshaped(call.node.outputs[i])) {
      twin = with_room(call, real, *a, std::max(a->shape[0], b->shape[0]),
                       rows[{a_flags, a->shape[0], b_flags, b->shape[0]}]);
    }
  }
  return twins;
}

}  // namespace tercel::bounds
