// A head that may have a hundred detections mostly has a handful. So the layers that take spare
// rows become the body of a loop over a few rows at a time, which ends with the last real one.

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ops/control.h"
#include "ops/conv.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/roi_align.h"
#include "ops/views.h"
#include "passes/bounds/bodies.h"

namespace tercel::bounds {
namespace {

using RowSource = BatchRule::Source;

/// Whether each row of the node's output reads the same row of this input, rather than all of it.
bool reads_by_row(const Node& node, std::size_t index) {
  if (node.as<RoiAlign>()) return index > 0;
  const Value& input = *node.input(index);
  switch (node.as<Primitive>()->batch_rule(node).source) {
    case RowSource::first_input:
    case RowSource::reshaped: return index == 0;
    case RowSource::every_input: return true;
    case RowSource::broadcast_inputs:
    case RowSource::repeated: break;
  }
  return input.rank() == node.output()->rank() && input.shape()[0] == node.output()->shape()[0];
}

bool keeps_rows_apart(const Node& node, Index bound) {
  const auto* primitive = node.as<Primitive>();
  if (primitive == nullptr || node.outputs.size() != 1 || !node.has_fixed_types() ||
      (primitive->batch_rule(node).mixes_rows && !node.as<RoiAlign>())) {
    return false;
  }
  const auto has_rows = [&](const Value* x) {
    return x->rank() > 0 && x->size() > 0 && x->shape()[0] % bound == 0;
  };
  if (!has_rows(node.output())) return false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.input(i) != nullptr && reads_by_row(node, i) && !has_rows(node.input(i))) return false;
  }
  return true;
}

/// The nodes around a first layer that treat each row alone.
class Head {
 public:
  std::vector<const Node*> nodes;  ///< In running order.
  Values results;                  ///< What any other node reads.

  Head(const Graph& graph, const Node& layer, Index bound) : bound_(bound) {
    std::vector<const Node*> all;
    for (const Node& node : graph.nodes()) all.push_back(&node);
    const auto start = std::ranges::find(all, &layer);
    const std::unordered_set<const Node*> later(start, all.end());
    inside_.insert(&layer);
    for (const Node* node : std::span(start + 1, all.end())) {
      if (follows(*node, later)) inside_.insert(node);
    }
    for (const Node* node : std::span(all.begin(), start) | std::views::reverse) {
      if (only_feeds(*node)) inside_.insert(node);
    }
    const auto is_inside = [&](const Node* node) { return inside_.contains(node); };
    std::ranges::copy_if(all, std::back_inserter(nodes), is_inside);
    for (const Node* node : nodes) {
      Value* output = node->output();
      if (output->is_output() || !std::ranges::all_of(output->readers, is_inside))
        results.push_back(output);
    }
  }

  /// A trip must use each weight often enough to repay fetching it, or transforming it for
  /// Winograd's method. It must also repay the host's turn.
  Index rows_in_a_chunk(bool is_for_gpu) const {
    double products = 0;
    double least = 0;
    for (const Node* node : nodes) {
      if (!node->as<Conv>() && !node->as<Linear>()) continue;
      const Value& filters = *node->input(weights_input);
      const auto weights = static_cast<double>(filters.size());
      products += weights * static_cast<double>(node->output()->size()) /
                  static_cast<double>(filters.shape()[0]);
      least += weights * (node->as<Conv>() ? 384 : 192);
    }
    const double chunks = std::floor(products / std::max(least, is_for_gpu ? 0x1p36 : 0x1p26));
    return ceil_div(bound_,
                    static_cast<Index>(std::clamp(chunks, 1.0, static_cast<double>(bound_))));
  }

 private:
  /// Whether it goes on from the head, with nothing else that is made after the first layer.
  bool follows(const Node& node, const std::unordered_set<const Node*>& later) const {
    if (!keeps_rows_apart(node, bound_)) return false;
    bool reads_head = false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Node* maker = node.input(i) != nullptr ? node.input(i)->producer : nullptr;
      if (inside_.contains(maker) ? !reads_by_row(node, i) : later.contains(maker)) return false;
      reads_head = reads_head || inside_.contains(maker);
    }
    return reads_head;
  }

  /// Whether it makes long rows that only the head reads.
  bool only_feeds(const Node& node) const {
    constexpr Index long_row = 64;
    if (!keeps_rows_apart(node, bound_)) return false;
    const Value* output = node.output();
    const auto takes_rows = [&](const Node* reader) {
      if (!inside_.contains(reader)) return false;
      for (std::size_t i = 0; i < reader->inputs.size(); ++i) {
        if (reader->input(i) == output && !reads_by_row(*reader, i)) return false;
      }
      return true;
    };
    return output->size() >= long_row * bound_ && !output->is_output() &&
           std::ranges::all_of(output->readers, takes_rows);
  }

  Index bound_;
  std::unordered_set<const Node*> inside_;
};

/// Pictures pass between plans as layers like them, with their channels last.
Value* channels_last(Builder& b, Value* x) { return x->rank() == 4 ? b.move_axis(x, 1, 3) : x; }
Value* channels_first(Builder& b, Value* x) { return x->rank() == 4 ? b.move_axis(x, 3, 1) : x; }

/// A loop's body that runs the head on one chunk. The last may repeat the last row.
Bodies chunk_body(Builder& outer, const Head& head, Index bound, Index chunk) {
  Bodies bodies;
  Graph& body = bodies.graphs.emplace_back();
  Builder first(body, outer.origin(), nullptr);
  const auto number = [&](Index value) { return first.constant(Tensor::from<Index>({}, {value})); };
  Value* start = first.times(body.add_input("trip", TensorType{DType::i64, {}}), number(chunk));
  Value* rows = first.binary(BinaryKind::min, first.plus(onnx::counted(first, {chunk}), start),
                             number(bound - 1));

  std::unordered_map<const Value*, Value*> wholes;
  std::unordered_map<const Value*, Value*> chunks;
  const auto whole = [&](Value* x) {
    Value*& known = wholes[x];
    if (known != nullptr) return known;
    if (x->constant) return known = body.add_constant(x->name, x->constant);
    const Value* passed = bodies.captured.emplace_back(channels_last(outer, x));
    return known = channels_first(first, body.add_input(x->name, passed->type));
  };
  const auto chunk_of = [&](Value* x) {
    Value*& known = chunks[x];
    if (known != nullptr) return known;
    Value* all = first.split_axis(whole(x), 0, {bound, x->shape()[0] / bound});
    return known = first.merge_axes(onnx::call(first, "Gather", {all, rows}), 0, 2);
  };
  for (const Node* node : head.nodes) {
    Values inputs = node->inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr)
        inputs[i] = reads_by_row(*node, i) ? chunk_of(inputs[i]) : whole(inputs[i]);
    }
    Builder b(body, *node, nullptr);
    Shape shape = node->output()->shape();
    shape[0] = shape[0] / bound * chunk;
    chunks[node->output()] = node->as<ReshapeView>()     ? b.reshape(inputs[0], shape)
                             : node->as<BroadcastView>() ? b.broadcast(inputs[0], shape)
                                                         : b.add_node(node->op, inputs).front();
  }
  body.add_output("going", first.filled(1, DType::boolean));
  for (const Value* result : head.results)
    body.add_output(result->name + "/real", channels_last(first, chunks.at(result)));
  return bodies;
}

/// How many chunks it takes to reach the last real row.
Value* chunks_needed(Builder& b, const Rows& rows, Index chunk) {
  std::vector<float> needed(rows.bound());
  for (Index row = 0; row < rows.bound(); ++row)
    needed[row] = static_cast<float>(ceil_div(row + 1, chunk));
  Value* by_row =
      b.times(b.cast(rows.are_real, DType::f32), b.constant(Tensor::from({rows.bound()}, needed)));
  return b.cast(b.along(by_row, AxisFunction::max, 0), DType::i64);
}

}  // namespace

void skip_spare_rows(Site& site, const LayerWithSpareRows& layer) {
  const Node* first = layer.output->producer;
  const Index bound = layer.rows->bound();
  if (first == nullptr || !layer.rows->are_real->is_used() || !keeps_rows_apart(*first, bound))
    return;
  const Head head(site.graph, *first, bound);
  const Index chunk = head.rows_in_a_chunk(site.nest.is_for_gpu);
  if (chunk == bound) return;

  Builder b(site.graph, *first);
  const Values real =
      add_control(site, b, chunk_body(b, head, bound, chunk),
                  {chunks_needed(b, *layer.rows, chunk), b.filled(1, DType::boolean)});
  const Graph& body = *producer_as<Control>(real[0])->bodies[0];
  for (std::size_t i = 0; i < real.size(); ++i) {
    TensorType room = body.outputs()[1 + i].value->type.value();
    room.shape[0] *= ceil_div(bound, chunk);
    Value* padded = channels_first(b, add_spare_rows(site, b, real[i], room).front());
    site.graph.replace_uses(head.results[i], b.slice(padded, 0, 0, head.results[i]->shape()[0]));
  }
  site.graph.remove_dead_nodes();
}

}  // namespace tercel::bounds
