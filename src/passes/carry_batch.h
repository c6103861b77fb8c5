#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace tercel {

/// Whether axis 0 of a model's main input, declared with this size, can be its batch. Unless it is
/// 1, at rank 3 it is more likely a picture's channels, and at rank 1 a plain list.
constexpr bool may_be_batch(Index size, Index rank) { return size == 1 || rank == 2 || rank > 3; }

/// Rewrites a graph of primitives with fixed types, which takes `from` items at once, into one that
/// takes `to`. The inputs marked in `batched`, and all outputs, hold the items one after another
/// along axis 0.
///
/// From one item this always succeeds, and each item gets the result it would get alone. From
/// more it gives nothing unless every node can be seen to keep the items apart.
std::optional<Graph> carry_batch(const Graph& graph, const std::vector<bool>& batched, Index from,
                                 Index to);

}  // namespace tercel
