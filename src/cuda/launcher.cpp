#include "cuda/launcher.h"

#include <array>

#include "base/error.h"

namespace tercel::cuda {

Geometry Geometry::covering(Index threads, int block_threads) {
  return {dim3(ceil_div(threads, block_threads)), block_threads};
}

void* Launcher::address(const Value* value) const {
  if (value == nullptr) return nullptr;
  const View& view = value->view.value();
  return buffers[view.buffer] + view.byte_offset();
}

void Launcher::launch(const void* entry, const Geometry& geometry, const void* arguments) const {
  constexpr int shared_bytes_unasked = 48 << 10;
  if (geometry.shared_bytes > shared_bytes_unasked) {
    check(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               gpu.block_shared_bytes),
          "loading a kernel");
  }
  if (gpu.overlaps_kernels()) {
    // Kernels share a multiprocessor only if they divide its memory alike between cache and blocks.
    check(cudaFuncSetAttribute(entry, cudaFuncAttributePreferredSharedMemoryCarveout,
                               cudaSharedmemCarveoutMaxShared),
          "loading a kernel");
  }

  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (early && gpu.overlaps_kernels()) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (geometry.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(geometry.cluster), 1, 1};
  }
  const cudaLaunchConfig_t config{
      .gridDim = geometry.grid,
      .blockDim = dim3(geometry.threads),
      .dynamicSmemBytes = static_cast<std::size_t>(geometry.shared_bytes),
      .stream = stream,
      .attrs = attributes.data(),
      .numAttrs = count};
  if (geometry.cluster > 1) {
    // How large a cluster can be depends on the GPU, and on how it is partitioned.
    int clusters = 0;
    check(cudaOccupancyMaxActiveClusters(&clusters, entry, &config), "placing a cluster");
    if (clusters == 0)
      fail(ErrorKind::unsupported, "the GPU has no room for a cluster of {} blocks",
           geometry.cluster);
  }
  check(cudaLaunchKernelExC(&config, entry, const_cast<void**>(&arguments)), "starting a kernel");
}

}  // namespace tercel::cuda
