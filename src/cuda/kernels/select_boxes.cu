#include <cuda_fp16.h>

#include "cuda/kernels/select_boxes.h"

namespace tercel::cuda {
namespace {

constexpr unsigned all_lanes = ~0U;
constexpr unsigned sign_bit = 1U << 31;

__device__ float element_of(const SelectionInput& input, int image, int row, int column,
                            int number = 0) {
  const int offset = image * input.strides[0] + row * input.strides[1] + column * input.strides[2] +
                     number * input.strides[3];
  return input.element == Element::f32
             ? static_cast<const float*>(input.data)[offset]
             : __half2float(static_cast<const __half*>(input.data)[offset]);
}

__device__ Rank rank_of(float score, int place) {
  const unsigned bits = score == 0 ? 0 : __float_as_uint(score);  // Both zeros rank alike.
  const unsigned ordered = (bits & sign_bit) != 0 ? ~bits : bits | sign_bit;
  return Rank{ordered} << 32 | ~static_cast<unsigned>(place);
}

__device__ int place_of(Rank rank) { return static_cast<int>(~static_cast<unsigned>(rank)); }

__device__ float score_of(Rank rank) {
  const auto ordered = static_cast<unsigned>(rank >> 32);
  return __uint_as_float((ordered & sign_bit) != 0 ? ordered & ~sign_bit : ~ordered);
}

__global__ void __launch_bounds__(collect_threads)
    collect(const __grid_constant__ SelectionArguments arguments) {
  const SelectionRule& rule = arguments.rule;
  const int image = static_cast<int>(blockIdx.y);
  const int row = static_cast<int>(blockIdx.x * collect_threads + threadIdx.x);
  if (row >= arguments.rows) return;
  const auto activated = [&](float x) { return rule.logits ? 1 / (1 + expf(-x)) : x; };

  float weight = 1;
  if (arguments.objectness.data != nullptr) {
    weight = activated(element_of(arguments.objectness, image, row, 0));
    if (!(weight >= rule.score_threshold)) return;
  }
  const auto offer = [&](int c, float raw) {
    const float score = weight * activated(raw);
    if (!(score >= rule.score_threshold)) return;
    const int slot = atomicAdd(arguments.listed + image, 1);
    arguments.ranks[static_cast<std::size_t>(image) * arguments.capacity + slot] =
        rank_of(score, row * arguments.classes + c);
  };

  int best = -1;
  float highest = -INFINITY;
#pragma unroll 8
  for (int c = 0; c < arguments.classes; ++c) {
    const float raw = element_of(arguments.scores, image, row, c);
    if (c == rule.background) continue;
    if (!rule.best_class_only) {
      offer(c, raw);
    } else if (raw > highest) {
      best = c;
      highest = raw;
    }
  }
  if (best >= 0) offer(best, highest);
}

/// Candidates are visited in rounds, each of the best that are left, with a thread for each.
struct Round {
  Rank ranks[2 * suppress_threads];
  int count;
  alignas(16) Corners boxes[suppress_threads];
  int classes[suppress_threads];
  unsigned waiting[suppress_threads / warp_size];  ///< A bit for each thread.
  unsigned chosen;                                 ///< A bit for each lane of the leading warp.
};

/// A bitonic sort of the first `count` ranks, best first. It ends with the block in step.
__device__ void sort_ranks(Rank* ranks, int count) {
  const int thread = static_cast<int>(threadIdx.x);
  int size = 1;
  while (size < count) size *= 2;
  for (int i = count + thread; i < size; i += suppress_threads) ranks[i] = 0;
  __syncthreads();
  for (int run = 2; run <= size; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      const int low = 2 * thread - (thread & (gap - 1));
      if (thread < size / 2) {
        const Rank a = ranks[low];
        const Rank b = ranks[low + gap];
        if ((a < b) == ((low & run) == 0)) {
          ranks[low] = b;
          ranks[low + gap] = a;
        }
      }
      __syncthreads();
    }
  }
}

/// Sorts into `round` the best of the listed ranks that are below `ceiling`, and returns how many.
__device__ int gather_best(Round& round, const Rank* ranks, int listed, Rank ceiling) {
  if (threadIdx.x == 0) round.count = 0;
  __syncthreads();
  Rank floor = 0;
  int count = 0;
  for (int first = 0; first < listed; first += suppress_threads) {
    const int index = first + static_cast<int>(threadIdx.x);
    const Rank rank = index < listed ? ranks[index] : 0;
    const bool enters = rank > floor && rank < ceiling;
    if (enters) round.ranks[atomicAdd(&round.count, 1)] = rank;
    count += __syncthreads_count(enters);
    if (count <= suppress_threads) continue;

    // The worse half makes room, and nothing below the rest need enter again.
    sort_ranks(round.ranks, count);
    floor = round.ranks[suppress_threads - 1];
    count = suppress_threads;
    if (threadIdx.x == 0) round.count = count;
    __syncthreads();
  }
  sort_ranks(round.ranks, count);
  return count;
}

/// Which of a warp's worth of boxes, among those with a bit in `wanted`, suppress `box`. Most are
/// far from it, and a test without branches passes over those.
template <bool FirstOnly>
__device__ unsigned suppressors(const SelectionRule& rule, const Corners* boxes, const int* classes,
                                unsigned wanted, const Corners& box, int c) {
  if (wanted == 0 || rule.iou_threshold >= 1) return 0;
  unsigned near = rule.iou_threshold < 0 ? all_lanes : 0;
#pragma unroll
  for (int i = 0; i < warp_size; ++i) {
    const Corners other = boxes[i];
    const bool is_far = (other.x2 < box.x1) | (box.x2 < other.x1) | (other.y2 < box.y1) |
                        (box.y2 < other.y1) | (!rule.class_agnostic & (classes[i] != c));
    if (!is_far) near |= 1U << i;
  }
  unsigned found = 0;
  for (near &= wanted; near != 0 && (found == 0 || !FirstOnly); near &= near - 1) {
    const int i = __ffs(near) - 1;
    if (suppresses(rule, boxes[i], classes[i], box, c)) found |= 1U << i;
  }
  return found;
}

/// The lanes that a walk from the first to the last would keep, at most `room`. A lane's fate is
/// known as soon as that of its `rivals` is, so most are settled at once.
__device__ unsigned settle_warp(bool is_waiting, unsigned rivals, int room) {
  unsigned chosen = 0;
  for (unsigned open = __ballot_sync(all_lanes, is_waiting); open != 0;) {
    chosen |= __ballot_sync(all_lanes, is_waiting && (rivals & open) == 0);
    is_waiting = is_waiting && (rivals & open) != 0 && (rivals & chosen) == 0;
    open = __ballot_sync(all_lanes, is_waiting);
  }
  const unsigned own = 1U << threadIdx.x % warp_size;
  return __ballot_sync(all_lanes, (chosen & own) != 0 && __popc(chosen & (own - 1)) < room);
}

/// The first warp in which `is_waiting` holds for any thread, or -1.
__device__ int first_waiting_warp(Round& round, bool is_waiting) {
  static_assert(suppress_threads == warp_size * warp_size);
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned own = __ballot_sync(all_lanes, is_waiting);
  if (lane == 0) round.waiting[threadIdx.x / warp_size] = own;
  __syncthreads();
  return __ffs(__ballot_sync(all_lanes, round.waiting[lane] != 0)) - 1;
}

/// Whether this thread's candidate is among the first `limit` of its class. Counts the visits.
__device__ bool is_within_class_limit(const Round& round, int* visits, int limit, bool has_one) {
  const int own = round.classes[threadIdx.x];
  int earlier = has_one ? visits[own] : limit;
  for (unsigned i = 0; i < threadIdx.x && earlier < limit; ++i) earlier += round.classes[i] == own;
  __syncthreads();
  if (has_one) atomicAdd(visits + own, 1);
  return earlier < limit;
}

__global__ void __launch_bounds__(suppress_threads)
    suppress(const __grid_constant__ SelectionArguments arguments) {
  __shared__ Round round;
  const SelectionRule& rule = arguments.rule;
  const int thread = static_cast<int>(threadIdx.x);
  const int image = static_cast<int>(blockIdx.x);
  const Rank* const ranks = arguments.ranks + static_cast<std::size_t>(image) * arguments.capacity;
  Corners* const kept_boxes =
      reinterpret_cast<Corners*>(arguments.kept_boxes) + image * rule.max_boxes;
  float* const kept_scores = arguments.kept_scores + image * rule.max_boxes;
  int* const kept_classes = arguments.kept_classes + image * rule.max_boxes;
  const auto set_origin = [&](int place, int row) {
    if (arguments.kept_origins != nullptr)
      arguments.kept_origins[image * rule.max_boxes + place] = row;
  };

  const int listed = arguments.listed[image];
  int left = rule.max_candidates > 0 ? min(listed, rule.max_candidates) : listed;
  int kept = 0;
  for (Rank ceiling = ~Rank{0}; left > 0 && kept < rule.max_boxes; left -= suppress_threads) {
    const int count = min(gather_best(round, ranks, listed, ceiling), left);
    ceiling = round.ranks[count - 1];
    const bool has_one = thread < count;
    const Rank rank = round.ranks[has_one ? thread : 0];
    const int row = place_of(rank) / arguments.classes;
    const int c = place_of(rank) % arguments.classes;
    const auto number = [&](int i) {
      return element_of(arguments.boxes, image, row, arguments.shares_boxes ? 0 : c, i);
    };
    const Corners box = corners_of(rule, number(0), number(1), number(2), number(3));
    bool is_waiting = has_one;
    const auto meet = [&](int first, unsigned lanes) {
      is_waiting = is_waiting && suppressors<true>(rule, round.boxes + first, round.classes + first,
                                                   lanes, box, c) == 0;
    };
    for (int first = 0; first < kept; first += suppress_threads) {
      const int earlier = min(kept - first, suppress_threads);
      round.boxes[thread] = kept_boxes[first + min(thread, earlier - 1)];
      round.classes[thread] = kept_classes[first + min(thread, earlier - 1)];
      __syncthreads();
      for (int i = 0; i < earlier; i += warp_size) meet(i, all_lanes);
      __syncthreads();
    }
    round.boxes[thread] = box;
    round.classes[thread] = c;
    __syncthreads();
    if (rule.max_per_class > 0) {
      is_waiting &= is_within_class_limit(round, arguments.visits + image * arguments.classes,
                                          rule.max_per_class, has_one);
    }

    // The leading warp settles its own candidates, and the others then meet those that it kept.
    const int warp = thread / warp_size;
    const unsigned own = 1U << thread % warp_size;
    const unsigned rivals =
        suppressors<false>(rule, round.boxes + warp * warp_size, round.classes + warp * warp_size,
                           is_waiting ? own - 1 : 0, box, c);
    while (kept < rule.max_boxes) {
      const int leader = first_waiting_warp(round, is_waiting);
      if (leader < 0) break;
      if (warp == leader) {
        const unsigned chosen = settle_warp(is_waiting, rivals, rule.max_boxes - kept);
        round.chosen = chosen;
        is_waiting = false;
        if ((chosen & own) != 0) {
          const int place = kept + __popc(chosen & (own - 1));
          kept_boxes[place] = box;
          kept_scores[place] = score_of(rank);
          kept_classes[place] = c;
          set_origin(place, row);
        }
      }
      __syncthreads();
      kept += __popc(round.chosen);
      meet(leader * warp_size, round.chosen);
    }
    __syncthreads();
  }

  if (thread == 0) arguments.kept_counts[image] = kept;
  for (int i = thread; i < rule.max_boxes; i += suppress_threads) {
    kept_boxes[i] = i < kept ? finished(rule, kept_boxes[i]) : Corners{};
    if (i >= kept) {
      kept_scores[i] = 0;
      set_origin(i, 0);
    }
    const int c = i < kept ? kept_classes[i] : rule.unused_class;
    kept_classes[i] = rule.float_classes ? __float_as_int(static_cast<float>(c)) : c;
  }
}

}  // namespace

Entry<SelectionArguments> collect_candidates() { return collect; }
Entry<SelectionArguments> suppress_candidates() { return suppress; }

}  // namespace tercel::cuda
