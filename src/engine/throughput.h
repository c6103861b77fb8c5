#pragma once

#include "engine/runner.h"

namespace tercel {

/// Runs from host inputs to host outputs that `contexts` threads complete in a second, together.
/// On a GPU, one thread's copies overlap another's kernels.
double runs_per_second(const Program& program, std::span<const TensorView> inputs, int contexts,
                       double duration);

}  // namespace tercel
