#pragma once

// Loads that one thread starts and the copy engine carries out, and the ring of shared memory that
// they fill. Each counts its bytes on a barrier. What lies outside a tensor reads as zeros.

#include "cuda/kernels/barrier.cuh"
#include "cuda/kernels/hopper/conv.h"

namespace tercel::cuda::hopper {

/// True in one lane of a whole warp. Unlike a test of the lane's number, it tells the compiler that
/// there is only one, which otherwise wraps each load in a loop over the lanes.
__device__ inline bool is_elected() {
  int elected = 0;
  asm volatile("{ .reg .pred one; elect.sync _|one, ~0; selp.b32 %0, 1, 0, one; }" : "=r"(elected));
  return elected != 0;
}

__device__ inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ inline void prefetch_bytes(const void* from, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

__device__ inline void load_bytes(std::uint32_t to, const void* from, int bytes, Barrier barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(barrier.address)
      : "memory");
}

/// A box of pixels and channels, from its first corner.
__device__ inline void load_box(std::uint32_t to, const TensorMap& map, const Pixel& corner,
                                int channel, Barrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
      "l"(&map), "r"(channel), "r"(corner.x), "r"(corner.y), "r"(corner.image), "r"(barrier.address)
      : "memory");
}

/// A box of one matrix of a stack that has three axes.
__device__ inline void load_rows(std::uint32_t to, const TensorMap& map, int column, int row,
                                 int3 matrix, Barrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(to),
      "l"(&map), "r"(column), "r"(row), "r"(matrix.x), "r"(matrix.y), "r"(matrix.z),
      "r"(barrier.address)
      : "memory");
}

/// What one tap reads for successive output pixels, the first of whose windows starts at `corner`.
__device__ inline void load_tap(std::uint32_t to, const TensorMap& map, const Pixel& corner,
                                int channel, int dy, int dx, Barrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(channel), "r"(corner.x), "r"(corner.y), "r"(corner.image),
      "r"(barrier.address), "h"(static_cast<std::uint16_t>(dx)), "h"(static_cast<std::uint16_t>(dy))
      : "memory");
}

/// Stages that one thread fills and several warps drain, in turn. Each party has its own copy.
class Ring {
 public:
  static constexpr int barrier_bytes = ring_barrier_bytes;

  /// A ring that `stays` is filled once and read round and round.
  __device__ Ring(std::uint32_t data, std::uint32_t barriers, int stages, int stage_bytes,
                  bool stays = false)
      : data_(data),
        first_(barriers),
        end_(barriers + stages * pair_bytes),
        stage_bytes_(stage_bytes),
        flip_(stays ? 0 : 1),
        current_(barriers) {}

  /// Each of `warps` whole warps calls this, and the block then synchronises. The lanes of a warp
  /// could only take turns at it.
  __device__ void open(int warp, int warps, int draining_warps) const {
    if (!is_elected()) return;
#pragma unroll 1
    for (std::uint32_t pair = first_ + warp * pair_bytes; pair < end_; pair += warps * pair_bytes) {
      full(pair).initialise(1);
      empty(pair).initialise(draining_warps);
    }
    publish_barriers();
  }

  __device__ std::uint32_t start() const { return data_; }
  __device__ std::uint32_t offset() const { return offset_; }
  __device__ std::uint32_t address() const { return data_ + offset_; }

  __device__ void advance() {
    previous_ = empty(current_);
    owes_previous_ = is_first_lane_;
    current_ += pair_bytes;
    offset_ += stage_bytes_;
    if (current_ != end_) return;
    current_ = first_;
    offset_ = 0;
    parity_ ^= flip_;
  }

  /// Waits until the stage is free, and returns the barrier on which its `bytes` must be counted.
  __device__ Barrier claim(int bytes) const {
    empty(current_).await(parity_ ^ 1);
    full(current_).arrive_expecting(bytes);
    return full(current_);
  }

  __device__ void await_data() const { full(current_).await(parity_); }

  /// The first filling of the stage so many after the first.
  __device__ void await_first_data(int stage) const { full(first_ + stage * pair_bytes).await(0); }

  /// This warp has finished with the stage before the current one, unless it has said so already.
  __device__ void release_previous() {
    previous_.arrive_if(owes_previous_);
    owes_previous_ = false;
  }

 private:
  static constexpr int pair_bytes = 16;  ///< Of a stage's two barriers.

  __device__ static Barrier full(std::uint32_t pair) { return {pair}; }
  __device__ static Barrier empty(std::uint32_t pair) { return {pair + 8}; }

  std::uint32_t data_;
  std::uint32_t first_;
  std::uint32_t end_;
  int stage_bytes_;
  int flip_;
  std::uint32_t current_;
  std::uint32_t offset_ = 0;
  int parity_ = 0;
  Barrier previous_ = {};
  bool owes_previous_ = false;
  bool is_first_lane_ = opaque(lane_id()) == 0;
};

}  // namespace tercel::cuda::hopper
