#pragma once

#include <initializer_list>
#include <span>

#include "graph/graph.h"

namespace tercel {

/// Looks at one node; if its pattern is there, changes the graph and returns true. It checks
/// everything before it changes anything, adds nodes ahead of the one it was given, and redirects
/// uses instead of removing nodes.
using Rewrite = bool (*)(Graph& graph, Node& node);

/// Offers each node to each rule in turn, until none applies anywhere. Removes what falls out of
/// use as it goes, so rules can trust Value::readers. Each node has a FoldingBudget, and errors
/// gain its name.
void rewrite(Graph& graph, std::initializer_list<Rewrite> rules);

/// Runs a pass over the bodies of the graph's compiled branches and loops.
void change_bodies(Graph& graph, void (*pass)(Graph&));

/// The readers of the node's first input, for rules that compare them in pairs. None if there are
/// hundreds: the search would cost more than it could gain.
std::span<Node* const> siblings_of(const Node& node);

/// Makes `value` stand for the output of `node`. If `value` has no uses yet it also takes the
/// output's name, so that values can be compared by name across rewrites. Returns true.
bool replace_node(Graph& graph, Node& node, Value* value);

}  // namespace tercel
