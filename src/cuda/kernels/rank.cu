// An element and its position make one key (ops/rank_key.h), so no two keys of a line are equal and
// the result does not depend on which thread gets where first.

#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/indexed.h"
#include "ops/rank_key.h"

namespace tercel::cuda {
namespace {

using Key = unsigned long long;

class Line {
 public:
  __device__ Line(const RankArguments& arguments, int number) : arguments_(arguments) {
    const Position position(arguments.walk, number);
    input_ = position.offset(arguments.input.strides);
    output_ = position.offset(arguments.output.strides);
  }

  __device__ Key key(int i) const {
    const Strided& input = arguments_.input;
    const int offset = input_ + i * input.run_stride;
    const std::uint32_t order = is_float(input.element)
                                    ? order_of_float(__float_as_uint(load_float(input, offset)))
                                    : order_of_integer(load_integer(input, offset));
    return rank_key(order, arguments_.largest, i, arguments_.position_bits);
  }

  __device__ void write(int place, Key key) const {
    const Key position = key & ((Key{1} << arguments_.position_bits) - 1);
    static_cast<Key*>(arguments_.output.data)[output_ + place * arguments_.output.run_stride] =
        position;
  }

 private:
  const RankArguments& arguments_;
  int input_;
  int output_;
};

__global__ void __launch_bounds__(rank_threads)
    find_best(const __grid_constant__ RankArguments arguments) {
  __shared__ Key best_in_block;
  let_next_kernel_start();
  const int team = 1 << arguments.team_shift;
  const int member = static_cast<int>(threadIdx.x) % team;
  const int number = static_cast<int>(blockIdx.x * (blockDim.x / team) + threadIdx.x / team);
  // Threads past the last line repeat it, so that whole warps take part in the shuffles.
  const Line line(arguments, min(number, arguments.walk.count - 1));
  await_earlier_kernels();

  Key best = ~Key{0};
#pragma unroll 4
  for (int i = member; i < arguments.length; i += team) best = min(best, line.key(i));
  for (int distance = min(team, warp_size) / 2; distance > 0; distance /= 2) {
    best = min(best, __shfl_xor_sync(~0U, best, distance));
  }
  if (team > warp_size) {
    if (member == 0) best_in_block = best;
    __syncthreads();
    if (lane_id() == 0) atomicMin(&best_in_block, best);
    __syncthreads();
    best = best_in_block;
  }
  if (member == 0 && number < arguments.walk.count) line.write(0, best);
}

__global__ void __launch_bounds__(indexed_threads)
    place_by_counting(const __grid_constant__ RankArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(false);
  if (thread / arguments.length >= arguments.walk.count) return;
  const Line line(arguments, thread / arguments.length);
  await_earlier_kernels();

  const Key own = line.key(thread % arguments.length);
  int place = 0;
#pragma unroll 8
  for (int i = 0; i < arguments.length; ++i) place += line.key(i) < own ? 1 : 0;
  if (place < arguments.count) line.write(place, own);
}

/// The sum of `value` over the block's earlier threads.
__device__ int sum_before(int value) {
  __shared__ int warp_totals[rank_threads / warp_size];
  int through = value;
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const int lower = __shfl_up_sync(~0U, through, distance);
    if (lane_id() >= distance) through += lower;
  }
  const int warp = warp_id();
  if (lane_id() == warp_size - 1) warp_totals[warp] = through;
  __syncthreads();
  return through - value + __reduce_add_sync(~0U, lane_id() < warp ? warp_totals[lane_id()] : 0);
}

/// The wanted keys are those whose bits above `shift` are at most `prefix`.
struct Bar {
  Key prefix;
  int shift;
};

/// Settles the bar a digit at a time, from the top, by counting the keys that begin as it does.
__device__ Bar find_bar(const RankArguments& arguments, const Line& line) {
  constexpr int digit_bits = 11;
  static_assert(1 << digit_bits == 2 * rank_threads, "each thread sums two bins");
  __shared__ int bins[1 << digit_bits];
  __shared__ int digit, keys_below, keys_with_digit;
  const int thread = static_cast<int>(threadIdx.x);

  Bar bar{0, 32 + arguments.position_bits};
  for (int wanted = arguments.count, candidates = arguments.length; wanted < candidates;) {
    const int width = min(digit_bits, bar.shift);
    bins[2 * thread] = bins[2 * thread + 1] = 0;
    __syncthreads();
#pragma unroll 4
    for (int i = thread; i < arguments.length; i += rank_threads) {
      const Key top = line.key(i) >> (bar.shift - width);
      if (top >> width == bar.prefix) atomicAdd(&bins[top & ((1 << width) - 1)], 1);
    }
    __syncthreads();
    const int even = bins[2 * thread];
    const int odd = bins[2 * thread + 1];
    const int below = sum_before(even + odd);
    if (below < wanted && wanted <= below + even + odd) {
      const bool is_odd = wanted > below + even;
      digit = 2 * thread + (is_odd ? 1 : 0);
      keys_below = below + (is_odd ? even : 0);
      keys_with_digit = is_odd ? odd : even;
    }
    __syncthreads();
    bar = {bar.prefix << width | digit, bar.shift - width};
    wanted -= keys_below;
    candidates = keys_with_digit;
  }
  return bar;
}

/// A bitonic network. `count` is a power of two.
__device__ void sort(Key* keys, int count) {
  for (int merged = 2; merged <= count; merged *= 2) {
    for (int distance = merged / 2; distance > 0; distance /= 2) {
      __syncthreads();
      for (int pair = static_cast<int>(threadIdx.x); pair < count / 2; pair += rank_threads) {
        const int low = 2 * pair - (pair & (distance - 1));
        const Key first = keys[low];
        const Key second = keys[low + distance];
        const bool ascends = (low & merged) == 0;
        if ((first > second) != ascends) continue;
        keys[low] = second;
        keys[low + distance] = first;
      }
    }
  }
  __syncthreads();
}

__global__ void __launch_bounds__(rank_threads)
    select_and_sort(const __grid_constant__ RankArguments arguments) {
  __shared__ Key held[rank_held_keys];
  __shared__ int gathered;
  let_next_kernel_start();
  const int thread = static_cast<int>(threadIdx.x);
  const Line line(arguments, static_cast<int>(blockIdx.x));
  Key* const keys =
      arguments.sorted <= rank_held_keys
          ? held
          : reinterpret_cast<Key*>(arguments.scratch) + std::size_t{blockIdx.x} * arguments.sorted;
  if (thread == 0) gathered = 0;
  await_earlier_kernels();

  const Bar bar = find_bar(arguments, line);
  __syncthreads();
  for (int i = thread; i < arguments.length; i += rank_threads) {
    const Key key = line.key(i);
    if (key >> bar.shift <= bar.prefix) keys[atomicAdd(&gathered, 1)] = key;
  }
  for (int i = arguments.count + thread; i < arguments.sorted; i += rank_threads) keys[i] = ~Key{0};
  sort(keys, arguments.sorted);
  for (int i = thread; i < arguments.count; i += rank_threads) line.write(i, keys[i]);
}

}  // namespace

Entry<RankArguments> best() { return find_best; }
Entry<RankArguments> count_better() { return place_by_counting; }
Entry<RankArguments> top_k() { return select_and_sort; }

}  // namespace tercel::cuda
