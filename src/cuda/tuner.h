#pragma once

#include "cuda/device.h"
#include "runtime/kernel_cache.h"
#include "runtime/plan.h"

namespace tercel::cuda {

/// Chooses a variant for each step, and whether steps overlap, by timing them on the GPU. If
/// `cache` has the choices for an equal plan on an equal GPU, nothing is run.
void tune(const Gpu& gpu, Plan& plan, KernelCache& cache, const ReportProgress& progress);

}  // namespace tercel::cuda
