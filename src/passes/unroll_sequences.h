#pragma once

// Rewrites that replace a sequence by its tensors, where shapes and constants decide which they
// are.

#include "graph/graph.h"

namespace tercel {

/// at(construct(a, b), 1) -> b, and likewise for the other operators on sequences.
bool simplify_sequence(Graph& graph, Node& node);

/// A SequenceMap, or a Loop over sequences of a few known trips -> a copy of its body for each.
bool unroll_over_sequence(Graph& graph, Node& node);

}  // namespace tercel
