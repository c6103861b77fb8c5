#pragma once

// A deep layer with few pixels is split along its depth over the blocks of a cluster, which are
// the grid's x axis. Each warp's sums are then finished by one of the blocks, to which the others
// send theirs. They are added in a fixed order, so results are repeatable.

#include "cuda/kernels/barrier.cuh"
#include "cuda/kernels/float_sums.cuh"

namespace tercel::cuda {

/// This block's part of `count` equal pieces of work.
struct Share {
  int begin;
  int end;

  __device__ Share(int count, const Divisor& split)
      : begin(split.divide(count * blockIdx.x).quotient),
        end(split.divide(count * (blockIdx.x + 1)).quotient) {}
};

template <int Count>
class Handover {
 public:
  /// `space` has `handover_bytes`.
  __device__ Handover(char* space, Barrier barrier, int warp, const Divisor& split)
      : split_(split), barrier_(barrier) {
    const auto [round, owner] = split.divide(warp);
    const int rank = static_cast<int>(blockIdx.x);
    owner_ = owner;
    is_owner_ = rank == owner;
    first_slot_ = reinterpret_cast<float*>(space + round * senders() * slot_bytes) + lane_id() * 4;
    own_slot_ = shared_address(first_slot_) + (rank - (rank > owner ? 1 : 0)) * slot_bytes;
  }

  /// One thread calls this, and the cluster then synchronises.
  __device__ void open(int warps) const {
    const int owned = split_.divide(warps - blockIdx.x + senders()).quotient;
    barrier_.initialise(1);
    barrier_.arrive_expecting(owned * senders() * slot_bytes);
    publish_barriers();
  }

  /// Whether this warp now has the whole sums. If not, its work is done.
  template <class Sum>
  __device__ bool gather(Sum (&sums)[Count]) const {
    if (!is_owner_) {
      const std::uint32_t to = in_block(owner_, own_slot_);
      const std::uint32_t barrier = in_block(owner_, barrier_.address);
#pragma unroll
      for (int i = 0; i < Count; i += 4)
        send(to + i * warp_size * 4, reinterpret_cast<const std::uint32_t*>(&sums[i]), barrier);
      return false;
    }
    barrier_.await(0);
#pragma unroll 1
    for (int sender = 0; sender < senders(); ++sender)
      add_from(first_slot_ + sender * Count * warp_size, sums);
    return true;
  }

  /// Adds sums that lie as [Count / 4][lane][4], from this lane's first.
  template <class Sum>
  __device__ static void add_from(const float* first, Sum (&sums)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i += 4) {
      const auto part = *reinterpret_cast<const Vector<Sum, 4>*>(first + i * warp_size);
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[i + j] += part.at[j];
    }
  }

 private:
  static constexpr int slot_bytes = Count * warp_size * 4;

  __device__ int senders() const { return split_.value() - 1; }

  const Divisor& split_;
  Barrier barrier_;
  bool is_owner_;
  int owner_;
  const float* first_slot_;  ///< Of those that this warp's owner has for it, from this lane's sums.
  std::uint32_t own_slot_;
};

}  // namespace tercel::cuda
