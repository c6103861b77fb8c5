#pragma once

// Rewrites that bring every convolution and pool to what kernels have: two axes, constant weights,
// and windows of a moderate size.

#include "graph/graph.h"

namespace tercel {

bool fold_padding_into_window(Graph& graph, Node& node);
bool drop_idle_taps(Graph& graph, Node& node);
bool lift_window_to_two_axes(Graph& graph, Node& node);
bool fold_depth_into_batch(Graph& graph, Node& node);
bool reduce_large_windows(Graph& graph, Node& node);
bool multiply_computed_weights(Graph& graph, Node& node);

/// Whether `value` is a constant that holds `fill` everywhere.
bool is_filled_with(const Value* value, double fill);

}  // namespace tercel
