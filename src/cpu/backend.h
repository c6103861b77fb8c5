#pragma once

#include <memory>
#include <optional>

#include "runtime/backend.h"
#include "runtime/kernel_cache.h"

namespace tercel::cpu {

/// For tests.
struct Options {
  /// An index into `winograd_variants`, to use wherever it is valid instead of the fastest method.
  std::optional<int> winograd_variant;
};

/// FP32 on the best instruction set that this processor has. Zero `threads` means one for each core
/// that the process may use.
std::shared_ptr<Backend> create_backend(int threads, std::shared_ptr<KernelCache> cache,
                                        const Options& options = {});

}  // namespace tercel::cpu
