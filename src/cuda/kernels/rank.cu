// An element and its position make one key (ops/rank_key.h), so no two keys of a line are equal and
// the result does not depend on which thread gets where first.

#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/rank.h"
#include "ops/rank_key.h"

namespace tercel::cuda {
namespace {

/// Fills up a part that has too few. It is worse than any real key.
constexpr RankKey no_key = ~RankKey{0};

/// What one team works on.
class Part {
 public:
  __device__ explicit Part(const RankArguments& arguments)
      : Part(arguments, blockIdx.x * (blockDim.x >> arguments.team_shift) +
                            (threadIdx.x >> arguments.team_shift)) {}

  __device__ Part(const RankArguments& arguments, int number)
      : team(1 << arguments.team_shift), member(threadIdx.x & (team - 1)), arguments_(arguments) {
    // Teams past the last part repeat it, so that whole warps take part in the shuffles.
    number_ = min(number, arguments.walk.count * arguments.parts.value() - 1);
    is_spare_ = number != number_;
    const Division place = arguments.parts.divide(number_);
    line = place.quotient;
    begin = place.remainder * arguments.part_length;
    end = begin + min(arguments.part_length, arguments.length - begin);
    const Position position(arguments.walk, line);
    input_ = position.offset(arguments.input.strides);
    output_ = position.offset(arguments.output.strides);
  }

  __device__ const RankKey* earlier_keys() const {
    return arguments_.from + std::int64_t{line} * arguments_.from_stride;
  }

  /// By its place in the whole line.
  __device__ RankKey key(int i) const {
    if (arguments_.from != nullptr) return earlier_keys()[i];
    const Strided& input = arguments_.input;
    const int offset = input_ + i * input.run_stride;
    const std::uint32_t order = is_float(input.element)
                                    ? order_of_float(__float_as_uint(load_float(input, offset)))
                                    : order_of_integer(load_integer(input, offset));
    return rank_key(order, arguments_.largest, i, arguments_.position_bits);
  }

  /// This member's share. Several are loaded before any is used, to hide the latency.
  template <class Visitor>
  __device__ void for_each_key(Visitor visitor) const {
    constexpr int in_flight = 4;
    for (int first = begin + member; first < end; first += in_flight * team) {
      RankKey keys[in_flight];
      const auto place = [&](int i) { return min(first + i * team, end - 1); };
      if (arguments_.from == nullptr && arguments_.input.element == Element::f32) {
        const auto* line = static_cast<const std::uint32_t*>(arguments_.input.data) + input_;
#pragma unroll
        for (int i = 0; i < in_flight; ++i) {
          keys[i] = rank_key(order_of_float(line[place(i) * arguments_.input.run_stride]),
                             arguments_.largest, place(i), arguments_.position_bits);
        }
      } else {
#pragma unroll
        for (int i = 0; i < in_flight; ++i) keys[i] = key(place(i));
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (first + i * team < end) visitor(keys[i]);
      }
    }
  }

  __device__ void write(int place, RankKey key) const {
    if (is_spare_ || place >= arguments_.count) return;
    if (arguments_.to != nullptr) {
      arguments_.to[std::int64_t{number_} * arguments_.count + place] = key;
    } else {
      static_cast<RankKey*>(
          arguments_.output.data)[output_ + place * arguments_.output.run_stride] =
          key & ((RankKey{1} << arguments_.position_bits) - 1);
    }
  }

  const int team;
  const int member;
  int line;
  int begin;
  int end;

 private:
  const RankArguments& arguments_;
  int number_;
  int input_;
  int output_;
  bool is_spare_;
};

__device__ RankKey least_in_team(RankKey key, int team) {
  __shared__ RankKey of_warps[rank_threads / warp_size];
  const auto across = [&](int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      key = min(key, __shfl_xor_sync(~0U, key, distance));
  };
  across(min(team, warp_size));
  if (team <= warp_size) return key;
  __syncthreads();
  of_warps[warp_id()] = key;
  __syncthreads();
  key = of_warps[lane_id() & (team / warp_size - 1)];
  across(team / warp_size);
  return key;
}

__global__ void __launch_bounds__(rank_threads)
    take_one(const __grid_constant__ RankArguments arguments) {
  let_next_kernel_start();
  const Part part(arguments);
  await_earlier_kernels();

  RankKey best = no_key;
  part.for_each_key([&](RankKey key) { best = min(best, key); });
  best = least_in_team(best, part.team);
  if (part.member == 0) part.write(0, best);
}

/// Each member finds its best two keys, and looks again only when both have been taken.
__global__ void __launch_bounds__(rank_threads)
    take_one_by_one(const __grid_constant__ RankArguments arguments) {
  let_next_kernel_start();
  const Part part(arguments);
  await_earlier_kernels();

  RankKey best = no_key;
  RankKey second = no_key;
  RankKey first_untaken = 0;
  for (int place = 0, held = 0; place < arguments.count; ++place) {
    if (held == 0) {
      part.for_each_key([&](RankKey key) {
        if (key < first_untaken) return;
        second = min(second, max(best, key));
        best = min(best, key);
      });
      held = 2;
    }
    const RankKey taken = least_in_team(best, part.team);
    if (part.member == 0) part.write(place, taken);
    if (taken != best || taken == no_key) continue;
    first_untaken = taken + 1;
    best = second;
    second = no_key;
    --held;
  }
}

__global__ void __launch_bounds__(rank_threads)
    place_by_counting(const __grid_constant__ RankArguments arguments) {
  let_next_kernel_start();
  const Part part(arguments);
  await_earlier_kernels();

  const RankKey own = part.key(part.begin);
  int place = 0;
#pragma unroll 8
  for (int i = 0; i < arguments.length; ++i) place += part.key(i) < own ? 1 : 0;
  part.write(place, own);
}

/// How many of some sorted keys are better than `own`. Each step waits for its loads, so it takes
/// three at once.
__device__ int better_than(RankKey own, const RankKey* keys, int count) {
  const auto is_better = [=](int i) { return keys[i] < own ? 1 : 0; };
  int first = 0;
  for (int quarter = count / 4; quarter > 0; count -= 3 * quarter, quarter = count / 4) {
    first += quarter * (is_better(first + quarter) + is_better(first + 2 * quarter) +
                        is_better(first + 3 * quarter));
  }
  int better = first;
#pragma unroll
  for (int i = 0; i < 3; ++i) better += i < count ? is_better(first + i) : 0;
  return better;
}

/// A key's place is the number of better ones. A warp's keys are neighbours in a sorted piece, so
/// their searches in another take nearly the same way.
__global__ void __launch_bounds__(rank_threads)
    place_by_searching(const __grid_constant__ RankArguments arguments) {
  __shared__ int places[warp_size];
  let_next_kernel_start();
  const auto [number, chunk] = arguments.chunks.divide(blockIdx.x);
  const Part part(arguments, number);
  const int own_index = part.begin + chunk * warp_size + lane_id();
  if (warp_id() == 0) places[lane_id()] = 0;
  __syncthreads();
  await_earlier_kernels();

  const RankKey* const keys = part.earlier_keys();
  const RankKey own = keys[min(own_index, part.end - 1)];
  const int length = arguments.piece_length;
  const int warps = static_cast<int>(blockDim.x) / warp_size;
  int better = 0;
  for (int piece = part.begin + warp_id() * length; piece < part.end; piece += warps * length)
    better += better_than(own, keys + piece, min(length, part.end - piece));
  atomicAdd(&places[lane_id()], better);
  __syncthreads();
  if (warp_id() == 0 && own_index < part.end) part.write(places[lane_id()], own);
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

/// The wanted keys are among those whose bits above `shift` are at most `prefix`.
struct Bar {
  RankKey prefix;
  int shift;

  __device__ bool is_passed_by(RankKey key) const { return key >> shift <= prefix; }
};

/// Settles the bar a digit at a time, from the top, by counting the keys that begin as it does,
/// until no more than `spare` others pass it too.
template <class ForEachKey>
__device__ Bar find_bar(ForEachKey for_each_key, int position_bits, int candidates, int wanted,
                        int spare) {
  constexpr int digit_bits = 11;
  static_assert(1 << digit_bits == 2 * rank_threads, "each thread sums two bins");
  __shared__ int bins[1 << digit_bits];
  __shared__ int digit, keys_below, keys_with_digit;
  const int thread = static_cast<int>(threadIdx.x);

  Bar bar{0, 32 + position_bits};
  while (wanted + spare < candidates) {
    const int width = min(digit_bits, bar.shift);
    bins[2 * thread] = bins[2 * thread + 1] = 0;
    __syncthreads();
    for_each_key([&](RankKey key) {
      const RankKey top = key >> (bar.shift - width);
      if (top >> width == bar.prefix) atomicAdd(&bins[top & ((1 << width) - 1)], 1);
    });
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

/// A bitonic network over the keys of the first `count` threads. The others must hold `no_key`.
__device__ RankKey sorted_key(RankKey key, int count) {
  __shared__ RankKey keys[rank_threads];
  const int thread = static_cast<int>(threadIdx.x);
  const int padded = 1 << (32 - __clz(count - 1));
  for (int merged = 2; merged <= padded; merged *= 2) {
    const auto meet = [&](RankKey other, int distance) {
      if ((other < key) == (((thread & distance) == 0) == ((thread & merged) == 0))) key = other;
    };
    int distance = merged / 2;
    for (; distance >= warp_size; distance /= 2) {
      __syncthreads();
      keys[thread] = key;
      __syncthreads();
      meet(keys[thread ^ distance], distance);
    }
    if (warp_id() * warp_size >= padded) continue;
    for (; distance > 0; distance /= 2) meet(__shfl_xor_sync(~0U, key, distance), distance);
  }
  return key;
}

__global__ void __launch_bounds__(rank_threads)
    sort_part(const __grid_constant__ RankArguments arguments) {
  let_next_kernel_start();
  const Part part(arguments);
  await_earlier_kernels();

  const int length = part.end - part.begin;
  const RankKey key = part.member < length ? part.key(part.begin + part.member) : no_key;
  part.write(part.member, sorted_key(key, length));
}

__global__ void __launch_bounds__(rank_threads)
    select_and_sort(const __grid_constant__ RankArguments arguments) {
  __shared__ RankKey held[rank_threads];
  __shared__ int gathered;
  let_next_kernel_start();
  Part part(arguments);
  const int count = arguments.count;
  const bool sorts = count <= rank_threads;
  if (threadIdx.x == 0) gathered = 0;
  await_earlier_kernels();
  if (arguments.tallies != nullptr) part.end = arguments.tallies[part.line];

  const Bar bar =
      find_bar([&](auto visitor) { part.for_each_key(visitor); }, arguments.position_bits,
               part.end - part.begin, count, sorts ? min(count + 128, rank_threads - count) : 0);
  __syncthreads();
  if (arguments.tallies != nullptr && threadIdx.x == 0) arguments.tallies[part.line] = 0;
  part.for_each_key([&](RankKey key) {
    if (!bar.is_passed_by(key)) return;
    const int place = atomicAdd(&gathered, 1);
    if (sorts) return void(held[place] = key);
    part.write(place, key);
  });
  __syncthreads();
  if (!sorts) return;
  part.write(part.member,
             sorted_key(part.member < gathered ? held[part.member] : no_key, gathered));
}

/// The leaders that pass the bar are enough keys already, so no key behind it is wanted.
__global__ void __launch_bounds__(rank_threads)
    sift_part(const __grid_constant__ RankArguments arguments) {
  let_next_kernel_start();
  const Part part(arguments);
  const int leaders = arguments.leader_count;
  const int wanted = arguments.leaders_wanted;
  await_earlier_kernels();

  RankKey own[most_leaders / rank_threads];
#pragma unroll
  for (int i = 0; i < most_leaders / rank_threads; ++i) {
    const int index = i * rank_threads + part.member;
    own[i] = index < leaders ? arguments.leaders[part.line * leaders + index] : no_key;
  }
  const auto for_each_leader = [&](auto visitor) {
#pragma unroll
    for (const RankKey leader : own) {
      if (leader != no_key) visitor(leader);
    }
  };
  const Bar bar =
      find_bar(for_each_leader, arguments.position_bits, leaders, wanted, spare_leaders(wanted));
  RankKey* const row = arguments.to + std::int64_t{part.line} * arguments.count;
  part.for_each_key([&](RankKey key) {
    if (bar.is_passed_by(key)) row[atomicAdd(&arguments.tallies[part.line], 1)] = key;
  });
}

}  // namespace

Entry<RankArguments> take_best(int count) { return count == 1 ? take_one : take_one_by_one; }
Entry<RankArguments> select_best() { return select_and_sort; }
Entry<RankArguments> sift() { return sift_part; }
Entry<RankArguments> sort_parts() { return sort_part; }
Entry<RankArguments> merge_pieces() { return place_by_searching; }
Entry<RankArguments> count_better() { return place_by_counting; }

}  // namespace tercel::cuda
