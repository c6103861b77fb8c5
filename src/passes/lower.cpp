// Leaves only the operators that back ends have kernels for, wherever that is possible.

#include <algorithm>
#include <cmath>

#include "ops/exact.h"
#include "ops/reference.h"
#include "passes/dynamic_layers.h"
#include "passes/folding.h"
#include "passes/keep_bytes.h"
#include "passes/pipeline.h"
#include "passes/rewrite.h"
#include "passes/windows.h"

namespace tercel {
namespace {

const Node* made_by(const Value* value, std::string_view op_type) {
  const Node* producer = value != nullptr ? value->producer : nullptr;
  return producer != nullptr && producer->source.op_type == op_type ? producer : nullptr;
}

/// Where(IsNaN(p), 0, p) -> p, for p = Softmax(scores + mask) with a constant, finite mask. PyTorch
/// adds that guard for queries whose keys are all hidden, and here none is.
bool drop_empty_row_guard(Graph& graph, Node& node) {
  if (node.source.op_type != "Where" || !node.has_fixed_types()) return false;
  Value* weights = node.input(2);
  const Node* test = made_by(node.input(0), "IsNaN");
  const Node* softmax = made_by(weights, "Softmax");
  if (test == nullptr || softmax == nullptr || test->input(0) != weights ||
      weights->type != node.output()->type || !is_filled_with(node.input(1), 0)) {
    return false;
  }
  const Node* sum = made_by(softmax->input(0), "Add");
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (sum == nullptr || !sum->input(1)->constant ||
      !std::ranges::all_of(reals(sum->input(1)->constant), is_finite))
    return false;
  return replace_node(graph, node, weights);
}

/// Keeps fusion from taking a node whose types no kernel has for one that it can build on.
bool keep_other_types_on_host(Graph& /*graph*/, Node& node) {
  const auto* primitive = node.as<Primitive>();
  if (primitive == nullptr || !node.has_fixed_types() || primitive->has_kernels_for(node))
    return false;
  node.op = std::make_shared<OnHost>(node.op);
  return true;
}

}  // namespace

void expand_to_primitives(Graph& graph) {
  rewrite(graph, {drop_empty_row_guard, expand_dynamic_layer});
  rewrite(graph, {fold_constants, expand_composite, fold_padding_into_window, drop_idle_taps,
                  lift_window_to_two_axes, fold_depth_into_batch, reduce_large_windows,
                  multiply_computed_weights});
}

void lower(Graph& graph) {
  change_bodies(graph, lower);
  expand_to_primitives(graph);
  keep_bytes(graph);
  rewrite(graph, {keep_other_types_on_host});
}

}  // namespace tercel
