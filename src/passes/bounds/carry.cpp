// Whether an operator treats each row alone is read off the primitives that it expands to, so no
// list of such operators is kept.

#include <algorithm>
#include <unordered_map>

#include "ops/conv.h"
#include "ops/exact.h"
#include "ops/indexed.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/reference.h"
#include "ops/views.h"
#include "passes/bounds/twin.h"

namespace tercel::bounds {
namespace {

Index elements_behind(const Value& value, Index axis) {
  return size_between(value.shape(), axis + 1, value.rank());
}

/// Whether all its elements are known to be the same, as in the margin that a Pad adds.
bool is_uniform(const Value& value) {
  if (!value.constant || value.size() == 0) return false;
  const auto bytes = value.constant.bytes();
  return std::equal(bytes.begin() + size_of(value.dtype()), bytes.end(), bytes.begin());
}

/// Each row is `extent` successive positions of an axis.
struct RowPlace {
  Index axis;
  Index extent;

  bool operator==(const RowPlace&) const = default;
};

template <class... Ops>
bool is_any_of(const Node& node) {
  return (node.as<Ops>() || ...);
}

template <class... Ops>
bool works_across(const Node& node, Index axis) {
  return ((node.as<Ops>() && node.as<Ops>()->axis != axis) || ...);
}

/// Follows rows through a graph. A value's are known by how many elements lie from one to the next
/// in row-major order, which no reshape changes.
class RowTrace {
 public:
  bool only_moves = true;
  bool has_layers = false;

  explicit RowTrace(Index bound) : bound_(bound) {}

  void mark(const Value& value, const RowPlace& place) {
    strides_[&value] = place.extent * elements_behind(value, place.axis);
  }

  /// Nothing if it has no rows, or they are not all that one axis counts.
  std::optional<RowPlace> place_in(const Value* value) const {
    const auto stride = strides_.find(value);
    for (Index axis = 0; stride != strides_.end() && axis < value->rank(); ++axis) {
      const Index extent = value->shape()[axis] / bound_;
      if (value->shape()[axis] % bound_ == 0 &&
          extent * elements_behind(*value, axis) == stride->second)
        return RowPlace{axis, extent};
    }
    return std::nullopt;
  }

  bool follow(const Node& node) {
    const auto has_rows = [&](const Value* value) { return strides_.contains(value); };
    if (std::ranges::none_of(node.inputs, has_rows)) return true;
    if (node.as<ReshapeView>()) return strides_[node.output()] = strides_[node.input(0)], true;
    if (node.outputs.size() != 1) return false;

    std::optional<RowPlace> place;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!has_rows(node.input(i))) continue;
      const std::optional<RowPlace> own = place_in(node.input(i));
      const std::optional<Index> axis = own ? axis_behind(node, i, own->axis) : std::nullopt;
      if (!axis || (place && *place != RowPlace{*axis, own->extent})) return false;
      place = {*axis, own->extent};
    }
    if (node.output()->shape()[place->axis] != place->extent * bound_) return false;
    if (is_any_of<Pointwise, IntegerArithmetic, Gather, Concat>(node)) {
      // What has no rows must be the same for all of them.
      for (const Value* other : node.inputs) {
        const Index axis = place->axis + other->rank() - node.output()->rank();
        if (!has_rows(other) && axis >= 0 && other->shape()[axis] != 1 && !is_uniform(*other))
          return false;
      }
    }
    only_moves =
        only_moves && (node.as<ViewOperator>() || (node.as<Gather>() && !has_rows(node.input(1))));
    has_layers = has_layers || is_any_of<Conv, Linear, MatMul>(node);
    mark(*node.output(), *place);
    return true;
  }

 private:
  /// Whether what a spare row holds in this input could be an index outside or a divisor of zero.
  static bool could_fail(const Node& node, std::size_t input) {
    if (input != 1) return false;
    if (node.as<Gather>()) return producer_as<Rank>(node.input(1)) == nullptr;
    const auto* integers = node.as<IntegerArithmetic>();
    using enum BinaryKind;
    return integers != nullptr &&
           (integers->function == divide || integers->function == remainder ||
            integers->function == modulo || integers->function == pow);
  }

  /// What becomes of an input's axis, if the node treats the positions on it alike and apart.
  static std::optional<Index> axis_behind(const Node& node, std::size_t input, Index axis) {
    const Index rank = node.input(input)->rank();
    if (could_fail(node, input)) return std::nullopt;
    if (const auto* transpose = node.as<TransposeView>()) return transpose->inverse()[axis];
    if (is_any_of<Pointwise, Convert, IntegerArithmetic, BroadcastView>(node))
      return axis + node.output()->rank() - rank;
    if (works_across<Concat, Gather>(node, axis)) return axis;
    if (node.as<Sample>() && input > 0)
      return axis == 1 && node.input(2) == nullptr ? std::optional(axis) : std::nullopt;
    if (input > 0) return std::nullopt;
    if (works_across<SliceView, AlongAxis, Rank, Accumulate>(node, axis)) return axis;
    if (node.as<Linear>()) return axis < rank - 1 ? std::optional(axis) : std::nullopt;
    if (node.as<MatMul>()) {
      return axis == rank - 2 && rank == node.output()->rank() ? std::optional(axis) : std::nullopt;
    }
    const auto* primitive = node.as<Primitive>();
    if (primitive == nullptr || axis != 0) return std::nullopt;
    const BatchRule rule = primitive->batch_rule(node);
    const bool is_alone =
        rule.source == BatchRule::Source::first_input ||
        (rule.source == BatchRule::Source::broadcast_inputs && node.inputs.size() == 1);
    return is_alone && !rule.mixes_rows ? std::optional(axis) : std::nullopt;
  }

  Index bound_;
  std::unordered_map<const Value*, Index> strides_;
};

/// Finds the layer among the nodes that have just been added on the way from `input` to `output`.
void note_layer(const Call& call, const Twin& input, const Value* output) {
  for (; output != input.data && output->producer != nullptr; output = output->producer->input(0)) {
    if (is_any_of<Conv, Linear>(*output->producer))
      return call.site.layers.push_back({output, input.rows});
  }
}

}  // namespace

Twins carry_rows(const Call& call) {
  const auto first = std::ranges::find_if(call.inputs, &Twin::rows);
  if (first == call.inputs.end()) return {};
  // Without axes, a Squeeze also drops that of the rows, whenever there is just one.
  if (call.node.is_one_of("Squeeze") && call.input(1).data == nullptr &&
      !call.node.source.attributes.contains("axes"))
    return {};

  Graph scratch;
  RowTrace trace(first->rows->bound());
  Values inputs;
  for (const Twin& input : call.inputs) {
    if (input.rows != nullptr && input.rows != first->rows) return {};
    Value* stand_in = inputs.emplace_back(
        input.data != nullptr ? scratch.add_value("", input.data->type) : nullptr);
    if (input.rows != nullptr) trace.mark(*stand_in, {input.axis, 1});
    if (input.rows == nullptr && stand_in != nullptr) stand_in->constant = input.data->constant;
  }
  const Node origin;
  Builder tracing(scratch, origin, nullptr);
  const Values traced = call.on(tracing, inputs);
  const auto follows = [&](const Node& node) { return trace.follow(node); };
  const auto keeps_rows = [&](const Value* output) { return trace.place_in(output).has_value(); };
  if (traced.empty() || !std::ranges::all_of(scratch.nodes(), follows) ||
      !std::ranges::all_of(traced, keeps_rows) ||
      (trace.has_layers && !first->rows->suit_layers()) ||
      (!trace.only_moves && !std::ranges::all_of(call.inputs, &Twin::has_true_values))) {
    return {};
  }

  Twins twins;
  for (Value* output : call.on(call.b, call.data())) {
    const RowPlace place = trace.place_in(traced[twins.size()]).value();
    Twin& twin = twins.emplace_back(
        Twin{output, call.sets.repeated(call.b, first->rows, place.extent), place.axis});
    if (trace.has_layers && first->axis == 0 && place.axis == 0) note_layer(call, *first, output);
    if (!trace.only_moves) continue;
    twin.into = first->into;
    twin.holds_own_rows = first->holds_own_rows && place.extent == 1;
  }
  return twins;
}

}  // namespace tercel::bounds
