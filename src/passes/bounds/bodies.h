#pragma once

// What the rules that make a Control share.

#include "passes/bounds/twin.h"

namespace tercel::bounds {

/// Graphs whose last inputs stand for values of the graph around them.
struct Bodies {
  std::vector<Graph> graphs;
  Values captured;
};

/// A body that holds copies of the nodes which lead from `inputs` to `outputs`. It captures
/// whatever else they read.
Bodies outline(const Graph& graph, const Values& inputs, const Values& outputs);

/// Adds a Control ahead of the builder's origin, for its inputs up to the captured ones. Of its
/// outputs, only those that a loop carries have types.
Values add_control(Site& site, Builder& b, Bodies bodies, Values inputs);

/// `rows`, whose size the host knows, at the start of a tensor of type `room`; and its flags.
Values add_spare_rows(Site& site, Builder& b, Value* rows, const TensorType& room);

}  // namespace tercel::bounds
