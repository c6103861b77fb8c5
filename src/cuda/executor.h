#pragma once

#include "cuda/device.h"
#include "runtime/plan.h"

namespace tercel::cuda {

/// Runs each stretch of kernels as one CUDA graph, in a stream of its own, so that one session's
/// copies overlap another's kernels. `gpu` and `plan` outlive it.
std::unique_ptr<Executor> create_executor(const Gpu& gpu, const Plan& plan);

}  // namespace tercel::cuda
