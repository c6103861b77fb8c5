#pragma once

#include <memory>
#include <optional>

#include "cpu/micro/tile_kernels.h"
#include "runtime/backend.h"
#include "runtime/kernel_cache.h"

namespace tercel::cpu {

struct Options {
  /// Whether layers may round the floats that they multiply to BF16, where that is faster.
  bool rounds_floats = false;

  // The rest is for tests.

  /// Takes the place of the processor's own.
  std::optional<MatrixUnit> matrix_unit;

  /// An index into `winograd_variants`, to use wherever it is valid instead of the fastest method.
  /// Layers on bytes have only one, which any index stands for.
  std::optional<int> winograd_variant;
};

/// Runs on the best instruction set that this processor has. Zero `threads` means one for each core
/// that the process may use.
std::shared_ptr<Backend> create_backend(int threads, std::shared_ptr<KernelCache> cache,
                                        const Options& options = {});

}  // namespace tercel::cpu
