#pragma once

// Where a graph gets its Q/DQ pairs. Tensors go by name, which holds across a graph's copies, and a
// layer by the name of its output.

#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace tercel::quantize {

using Names = std::set<std::string>;

/// A convolution or a matrix product with constant weights.
bool is_layer(const Node& node);

/// Why a layer always stays in floating point, or null.
const char* obstacle(const Node& layer);

/// The axis of a layer's weights that runs over its output's channels.
Index filter_axis(const Node& layer);

/// What a layer reads from memory: its input, ahead of any padding that a kernel does itself.
const Value* stored_input(const Node& layer);

/// The tensors that are 8-bit when `layers` run in integers, in groups that share a range. Those
/// are the layers' inputs, and all that leads to them by moving, pooling or adding, back to the end
/// of the epilogue of the layer before. Fewer layers never give other tensors.
std::vector<Names> groups_for(const Graph& graph, const Names& layers);

/// Where errors are measured: at the outputs, or ahead of the softmax or box decoding that ends in
/// them.
Names probes_of(const Graph& graph);

}  // namespace tercel::quantize
