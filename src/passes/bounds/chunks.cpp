// A head that may have a hundred detections mostly has a handful. So the layers that take spare
// rows become the body of a loop over a few rows at a time, which ends with the last real one.

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ops/conv.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "passes/bounds/bodies.h"
#include "passes/carry_batch.h"
#include "passes/folding.h"

namespace tercel::bounds {
namespace {

/// The nodes that compute each row from the same row of one value, and from constants.
struct Stretch {
  const Node* first = nullptr;
  Values results;  ///< Those that anything else reads.
  double products = 0;
  double weights = 0;
};

bool keeps_rows_apart(const Node& node, Index bound) {
  const auto* primitive = node.as<Primitive>();
  if (primitive == nullptr || node.outputs.size() != 1 || !node.has_fixed_types()) return false;
  const Value& output = *node.output();
  if (output.rank() == 0 || output.size() == 0 || output.shape()[0] % bound != 0) return false;
  const BatchRule rule = primitive->batch_rule(node);
  if (rule.source == BatchRule::Source::reshaped) return true;
  return !rule.mixes_rows && std::ranges::all_of(node.inputs, [&](const Value* input) {
    return input == nullptr || input->constant ||
           (input->rank() == output.rank() && input->shape()[0] == output.shape()[0]);
  });
}

Stretch stretch_from(const Graph& graph, const Twin& input) {
  Stretch stretch;
  std::unordered_set<const Value*> inside{input.data};
  Values made;
  const Node* awaited = input.rows->are_real->producer;  // The loop must come after it.
  for (const Node& node : graph.nodes()) {
    const auto is_at_hand = [&](const Value* x) {
      return x == nullptr || x->constant || inside.contains(x);
    };
    if (awaited != nullptr) {
      if (awaited == &node) awaited = nullptr;
      continue;
    }
    if (!inside.contains(node.input(0)) || !std::ranges::all_of(node.inputs, is_at_hand) ||
        !keeps_rows_apart(node, input.rows->bound())) {
      continue;
    }
    if (stretch.first == nullptr) stretch.first = &node;
    inside.insert(made.emplace_back(node.output()));
    if (!node.as<Conv>() && !node.as<Linear>()) continue;
    const Value& filters = *node.input(weights_input);
    stretch.weights += static_cast<double>(filters.size());
    stretch.products += static_cast<double>(node.output()->size()) *
                        static_cast<double>(filters.size()) /
                        static_cast<double>(filters.shape()[0]);
  }
  const auto is_inside = [&](const Node* reader) { return inside.contains(reader->output()); };
  for (Value* value : made) {
    if (value->is_output() || !std::ranges::all_of(value->readers, is_inside))
      stretch.results.push_back(value);
  }
  return stretch;
}

/// A trip must use each weight often enough to repay fetching it, and must repay the host's turn.
Index rows_in_a_chunk(const Stretch& stretch, Index bound, bool is_for_gpu) {
  constexpr double uses_of_a_weight = 384;
  const double least = std::max(stretch.weights * uses_of_a_weight, is_for_gpu ? 0x1p36 : 0x1p26);
  const double chunks =
      std::clamp(std::floor(stretch.products / least), 1.0, static_cast<double>(bound));
  return ceil_div(bound, static_cast<Index>(chunks));
}

/// Pictures pass between plans as layers like them, with their channels last.
Value* channels_last(Builder& b, Value* x) { return x->rank() == 4 ? b.move_axis(x, 1, 3) : x; }
Value* channels_first(Builder& b, Value* x) { return x->rank() == 4 ? b.move_axis(x, 3, 1) : x; }

/// A loop's body that hands one chunk of `all` to `layers`. The last may repeat the last row.
Graph chunk_body(const Node& origin, const TensorType& all, const Graph& layers) {
  Graph body;
  Builder b(body, origin, nullptr);
  const auto number = [&](Index value) { return b.filled(static_cast<double>(value), DType::i64); };
  const Index chunk = layers.inputs()[0]->shape()[0];
  Value* first = b.times(body.add_input("trip", TensorType{DType::i64, {}}), number(chunk));
  Value* rows =
      b.binary(BinaryKind::min, b.plus(onnx::counted(b, {chunk}), first), number(all.shape[0] - 1));
  Value* taken = channels_first(b, onnx::call(b, "Gather", {body.add_input("rows", all), rows}));
  body.add_output("going", b.filled(1, DType::boolean));
  for (Value* result : inline_graph(body, layers, {taken}, nullptr))
    body.add_output(result->name + "/real", channels_last(b, result));
  return body;
}

}  // namespace

void skip_spare_rows(Site& site, const Twin& input) {
  if (input.axis != 0 || !input.data->is_used() || !input.rows->are_real->is_used()) return;
  const Index bound = input.rows->bound();
  const Stretch stretch = stretch_from(site.graph, input);
  const Index chunk = rows_in_a_chunk(stretch, bound, site.nest.is_for_gpu);
  if (chunk == bound) return;
  const Bodies whole = outline(site.graph, {input.data}, stretch.results);
  const std::optional<Graph> layers =
      whole.captured.empty() ? carry_batch(whole.graphs[0], {true}, bound, chunk) : std::nullopt;
  if (!layers) return;

  Builder b(site.graph, *stretch.first);
  Value* all = channels_last(b, input.data);
  Bodies bodies{.captured = {all}};
  bodies.graphs.push_back(chunk_body(*stretch.first, all->type.value(), *layers));
  TensorTypes rooms;
  for (const Graph::Output& output : std::span(bodies.graphs[0].outputs()).subspan(1))
    rooms.emplace_back(output.value->type.value()).shape[0] *= ceil_div(bound, chunk);

  std::vector<float> trips_to_reach(bound);
  for (Index row = 0; row < bound; ++row)
    trips_to_reach[row] = static_cast<float>(ceil_div(row + 1, chunk));
  Value* needed = b.times(b.cast(input.rows->are_real, DType::f32),
                          b.constant(Tensor::from({bound}, trips_to_reach)));
  Value* trips = b.cast(b.along(needed, AxisFunction::max, 0), DType::i64);
  const Values real = add_control(site, b, std::move(bodies), {trips, b.filled(1, DType::boolean)});
  for (std::size_t i = 0; i < real.size(); ++i) {
    Value* padded = channels_first(b, add_spare_rows(site, b, real[i], rooms[i]).front());
    site.graph.replace_uses(stretch.results[i],
                            b.slice(padded, 0, 0, stretch.results[i]->shape()[0]));
  }
  site.graph.remove_dead_nodes();
}

}  // namespace tercel::bounds
