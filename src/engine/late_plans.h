#pragma once

// What follows a shape that depends on data cannot be compiled ahead. Most of that is a few hundred
// boxes, for which the reference will do. A large node, such as a layer of an R-CNN's heads, gets a
// plan of its own while the model runs.

#include "runtime/plan.h"

namespace tercel {

/// Compiles a graph of one node that is fused already. `is_layer` if it has weights.
using CompileLate = std::function<std::shared_ptr<const Plan>(Graph graph, bool is_layer)>;

LateRunner create_late_runner(CompileLate compile);

}  // namespace tercel
