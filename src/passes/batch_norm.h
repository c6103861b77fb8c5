#pragma once

#include "graph/graph.h"

namespace tercel {

/// A rewrite: BatchNormalization(Conv(x)) -> Conv(x), with other weights and another bias. The same
/// for ConvTranspose, which PyTorch's exporter leaves unfolded.
bool fold_batch_norm(Graph& graph, Node& node);

}  // namespace tercel
