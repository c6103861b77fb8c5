#pragma once

#include <span>

#include "cuda/device.h"
#include "cuda/kernels/arguments.h"
#include "graph/graph.h"

namespace tercel::cuda {

/// The most blocks that a grid may have along y or z.
inline constexpr Index longest_minor_axis = 65535;

struct Geometry {
  dim3 grid;
  int threads = 0;
  int shared_bytes = 0;
  int cluster = 1;  ///< Blocks along x.

  /// Enough blocks of `block_threads` for `threads` in all.
  static Geometry covering(Index threads, int block_threads);
};

/// Where one step of one session runs: its stream and its memory.
struct Launcher {
  const Gpu& gpu;
  cudaStream_t stream = nullptr;
  std::span<std::byte* const> buffers;
  std::byte* scratch = nullptr;

  /// Whether the kernel may start while those before it still run.
  bool early = false;

  /// Whether the step's input was written first to last. Its end is then still in the L2 cache, so
  /// a kernel that can should begin there.
  bool backwards = false;

  FaultReport fault = {};  ///< For variants that check their data.

  /// The first element of a value's view. Null for no value.
  void* address(const Value* value) const;

  template <class Arguments>
  void launch(Entry<Arguments> entry, const Geometry& geometry, const Arguments& arguments) const {
    launch(reinterpret_cast<const void*>(entry), geometry, &arguments);
  }

  void launch(const void* entry, const Geometry& geometry, const void* arguments) const;
};

}  // namespace tercel::cuda
