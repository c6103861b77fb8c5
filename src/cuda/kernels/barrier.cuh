#pragma once

// Barriers in shared memory that count both arrivals and bytes, from Hopper on.

#include "cuda/kernels/ptx.cuh"

namespace tercel::cuda {

struct Barrier {
  std::uint32_t address;

  __device__ void initialise(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  /// Without a branch, which would cost a main loop more than the arrival does.
  __device__ void arrive_if(bool condition) const {
    asm volatile(
        "{ .reg .pred wanted; setp.ne.b32 wanted, %1, 0;\n"
        "@wanted mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(address),
        "r"(static_cast<int>(condition))
        : "memory");
  }

  /// Arrives, and holds the phase open until `bytes` have been delivered.
  __device__ void arrive_expecting(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// Waits for the end of the phase with this parity. A new barrier has just ended an odd one.
  __device__ void await(int parity) const {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

/// Makes initialised barriers known to the copy engine and to the rest of the cluster.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ inline void synchronise_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/// The same place in the shared memory of another block of the cluster.
__device__ inline std::uint32_t in_block(int rank, std::uint32_t address) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// Stores four words in another block, and counts their bytes on a barrier there.
__device__ inline void send(std::uint32_t to, const std::uint32_t* values, std::uint32_t barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(to),
      "r"(values[0]), "r"(values[1]), "r"(values[2]), "r"(values[3]), "r"(barrier)
      : "memory");
}

}  // namespace tercel::cuda
