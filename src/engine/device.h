#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "runtime/backend.h"
#include "runtime/kernel_cache.h"

namespace tercel {

struct Device {
  std::optional<int> gpu;  ///< Empty for the CPU.

  /// From "auto", "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view name);

  /// `gpu_dtype` applies to a GPU, and `threads` to the CPU.
  std::shared_ptr<Backend> create_backend(DType gpu_dtype, int threads,
                                          std::shared_ptr<KernelCache> cache) const;
};

}  // namespace tercel
