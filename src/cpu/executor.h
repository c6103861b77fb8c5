#pragma once

#include "base/thread_pool.h"
#include "runtime/backend.h"

namespace tercel::cpu {

struct Microkernels;

/// Runs a plan of CpuKernels on the caller's thread and those of `pool`.
std::unique_ptr<Executor> make_executor(const Plan& plan, const Microkernels& micro,
                                        ThreadPool& pool);

}  // namespace tercel::cpu
