#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/kernel_cache.h"

namespace tercel::cpu {

/// FP32 on the best instruction set that this processor has. Zero `threads` means one for each core
/// that the process may use.
std::shared_ptr<Backend> create_backend(int threads, std::shared_ptr<KernelCache> cache);

}  // namespace tercel::cpu
