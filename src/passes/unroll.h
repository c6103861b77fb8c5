#pragma once

// Rewrites that spell out sequences and short loops, where shapes and constants decide what is in
// them.

#include "graph/graph.h"

namespace tercel {

/// at(construct(a, b), 1) -> b, and likewise for the other operators on sequences.
bool simplify_sequence(Graph& graph, Node& node);

/// A SequenceMap, or a Loop of a few known trips -> a copy of its body for each.
bool unroll(Graph& graph, Node& node);

/// A Scan over inputs of fixed types -> a Loop whose body looks its items up.
bool restate_scan(Graph& graph, Node& node);

/// A list that a Loop appends to, and that is then stacked -> one of its scanned outputs.
bool scan_appended_list(Graph& graph, Node& node);

}  // namespace tercel
