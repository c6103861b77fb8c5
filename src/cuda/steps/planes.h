#pragma once

#include "cuda/kernel.h"
#include "cuda/kernels/planes.h"

namespace tercel::cuda {

/// Adds a variant that takes a channel at a time, if the layer or the pool suits that. `planned`
/// has the window and what only the one or the other has. A pool has no `weights`.
void add_by_planes(Variants& variants, const Node& node, PlaneFold fold, PlaneArguments planned,
                   const Constant& weights = {});

}  // namespace tercel::cuda
