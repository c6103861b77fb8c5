#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace tercel {

/// Rewrites a graph of primitives with fixed types, which takes `from` items at once, into one that
/// takes `to`. The inputs marked in `batched`, and all outputs, hold the items one after another
/// along axis 0.
///
/// From one item this always succeeds, and each item gets the result it would get alone. From
/// more it gives nothing unless every node can be seen to keep the items apart.
std::optional<Graph> carry_batch(const Graph& graph, const std::vector<bool>& batched, Index from,
                                 Index to);

}  // namespace tercel
