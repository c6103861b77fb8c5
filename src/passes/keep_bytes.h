#pragma once

#include "graph/graph.h"

namespace tercel {

/// Moves each Quantize up to the node that computes its input and each Dequantize down to those
/// that compute with its output, so that tensors stay bytes through views, Concat, max pools and
/// nearest resampling. Cancels the pairs that meet.
void keep_bytes(Graph& graph);

}  // namespace tercel
