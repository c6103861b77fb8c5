#pragma once

// A dynamically quantised layer, as ONNX Runtime's quantiser writes it:
//
//   bytes, scale, zero = DynamicQuantizeLinear(x)
//   y = Cast(ConvInteger(bytes, weights, zero, weights' zero)) * (scale * weights' scale)
//
// or the same with MatMulInteger.

#include "graph/graph.h"

namespace tercel {

/// Whether this ConvInteger or MatMulInteger is part of one, with constant weights.
bool is_in_dynamic_layer(const Node& product);

/// Makes one an ordinary layer behind a RoundToGrid, so that it gains an epilogue as others do.
bool expand_dynamic_layer(Graph& graph, Node& node);

}  // namespace tercel
