// While the tensor cores weigh the values of one stretch of keys, the softmax of the next is under
// way. Queries and weights stay in registers. One thread of each team also starts its loads:
// a warp for that alone would cost a quarter of the warpgroups that fit a multiprocessor.

#include "cuda/kernels/hopper/attention.h"
#include "cuda/kernels/hopper/copy_engine.cuh"
#include "cuda/kernels/hopper/wgmma.cuh"
#include "cuda/kernels/softmax.cuh"

namespace tercel::cuda::hopper {
namespace {

/// The first product, of a warp's queries with a stretch of keys.
template <int Width>
struct Scoring {
  Fragment queries[Width / 16];
  Scores scores = {};

  /// The keys' width is even.
  __device__ void load_queries(const AttentionArguments& arguments, const Position& head,
                               int query) {
    const __half* const from = matrix_at<__half>(arguments.queries, head);
#pragma unroll
    for (int part = 0; part < Width / 16; ++part) {
      const int row = min(query + lane_id() / 4 + part % 2 * 8, arguments.query_count - 1);
      const int column = part / 2 * 32 + lane_id() % 4 * 8;
      Vector<std::uint32_t, 4> words{};
      if (column < arguments.key_width)
        words = *reinterpret_cast<const decltype(words)*>(
            from + (row * arguments.queries.row_stride + column));
#pragma unroll
      for (int i = 0; i < 4; ++i)
        words.at[i] = column + 2 * i < arguments.key_width ? words.at[i] : 0;
      transpose_in_fours(words.at);
#pragma unroll
      for (int i = 0; i < 4; ++i) queries[part / 2 * 2 + i / 2][i % 2 * 2 + part % 2] = words.at[i];
    }
    pin(queries);
  }

  __device__ void start(std::uint32_t stage) {
    const Operand keys(stage);
    wgmma<false>(scores, queries[0], keys);
#pragma unroll
    for (int step = 1; step < Width / 16; ++step)
      wgmma(scores, queries[step], keys.advanced(step / 4 * panel_bytes + step % 4 * 32));
    commit_products();
  }
};

/// The second, of their weights with the values.
template <int Width>
struct Weighing {
  static constexpr int panels = Width / block_depth;

  Fragment weights[attention_keys / 16];
  float sums[Width / 2];

  __device__ Weighing() {
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) sums[i] = 0;
  }

  __device__ void take(const Scores& scores) {
#pragma unroll
    for (int key = 0; key < attention_keys; key += 16) pack_weights(weights[key / 16], scores, key);
  }

  __device__ void start(std::uint32_t stage) {
    const Operand values(stage + panels * panel_bytes);
#pragma unroll
    for (int i = 0; i < attention_keys / 16 * panels; ++i) {
      const int panel = i % panels;
      const int key = i / panels * 16;
      wgmma<true, true>(reinterpret_cast<float(&)[block_depth / 2]>(sums[panel * block_depth / 2]),
                        weights[key / 16], values.advanced(panel * panel_bytes + key * line_bytes));
    }
    commit_products();
  }

  __device__ void hold() {
    pin(weights);
    pin(sums);
  }
};

/// Adds the other teams' results to the first's, in a fixed order.
template <int Count>
__device__ void join_teams(float (&sums)[Count], RunningSoftmax<__half>& softmax, int team,
                           int teams, int team_threads) {
  const auto results_of = [&](int other) {
    return reinterpret_cast<float*>(shared_memory()) + (other - 1) * (Count + 4) * team_threads +
           (threadIdx.x - team * team_threads);
  };
  __syncthreads();
  if (team > 0) {
    float* const to = results_of(team);
#pragma unroll
    for (int i = 0; i < Count; ++i) to[i * team_threads] = sums[i];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      to[(Count + row) * team_threads] = softmax.largest[row];
      to[(Count + 2 + row) * team_threads] = softmax.totals[row];
    }
  }
  __syncthreads();
  for (int other = 1; team == 0 && other < teams; ++other) {
    const float* const from = results_of(other);
    float factors[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float largest = from[(Count + row) * team_threads];
      softmax.admit(row, largest);
      factors[row] = quick_exp2(largest - softmax.largest[row]);
      softmax.totals[row] += from[(Count + 2 + row) * team_threads] * factors[row];
    }
    softmax.rescale(sums);
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] += from[i * team_threads] * factors[i / 2 % 2];
  }
}

template <int Width>
__global__ void __launch_bounds__(most_attending_warpgroups(Width) * warpgroup_size, 1)
    attend_in_warpgroups(const __grid_constant__ WarpgroupAttentionArguments arguments) {
  constexpr int stage_bytes = attention_stage_bytes(Width);
  let_next_kernel_start();
  const AttentionArguments& attention = arguments.attention;
  const int team_warps = arguments.team_warpgroups * 4;
  const int team = warp_id() / team_warps;
  const int warp = warp_id() - team * team_warps;
  const Division place = attention.query_tiles.divide(blockIdx.x);
  const Position head(attention.heads, place.quotient);
  const int query = (place.remainder * team_warps + warp) * attention_queries;
  const int stretches = (attention.key_count + attention_keys - 1) / attention_keys;
  const int first_key = stretches * team / arguments.teams * attention_keys;
  const int end_key = stretches * (team + 1) / arguments.teams * attention_keys;

  const std::uint32_t memory = shared_address(shared_memory());
  Ring ring(memory + team * attention.stages * stage_bytes,
            memory + arguments.barriers_offset + team * Ring::barrier_bytes, attention.stages,
            stage_bytes);
  ring.open(warp, team_warps, team_warps);
  if (threadIdx.x == warp_size) {
    prefetch_map(arguments.keys);
    prefetch_map(arguments.values);
  }
  __syncthreads();

  // With stages to spare, the loads leave one alone, so that the team need not keep in step.
  const bool spares_stage =
      attention.stages > 3 && end_key - first_key > attention.stages * attention_keys;
  const int keys_ahead = (attention.stages - (spares_stage ? 1 : 0)) * attention_keys;
  Ring filling = ring;
  const auto load = [&](int key) {
    if (warp == 0 && key < end_key && is_elected()) {
      const Barrier barrier = filling.claim(stage_bytes);
#pragma unroll
      for (int i = 0; i < 2 * Width / block_depth; ++i) {
        load_rows(filling.address() + i * panel_bytes,
                  i < Width / block_depth ? arguments.keys : arguments.values,
                  i * block_depth % Width, key, {head.along(0), head.along(1), head.along(2)},
                  barrier);
      }
    }
    filling.advance();
    __syncwarp();
  };

  await_earlier_kernels();
  load(first_key);
  Scoring<Width> scoring;
  Weighing<Width> weighing;
  scoring.load_queries(attention, head, query);
  for (int ahead = attention_keys; ahead < keys_ahead; ahead += attention_keys)
    load(first_key + ahead);
  RunningSoftmax<__half> softmax(attention, head, query);
  softmax.load_grid(head);

  ring.await_data();
  pin(scoring.scores);
  begin_products();
  scoring.start(ring.address());
  await_products<0>();
  pin(scoring.scores);
  softmax.weigh(scoring.scores, first_key);
  weighing.take(scoring.scores);
#pragma unroll 1
  for (int key = first_key + attention_keys; key < end_key; key += attention_keys) {
    const std::uint32_t previous = ring.address();
    ring.advance();
    ring.await_data();
    weighing.hold();
    pin(scoring.scores);
    begin_products();
    scoring.start(ring.address());
    weighing.start(previous);
    await_products<1>();
    pin(scoring.scores);
    softmax.weigh(scoring.scores, key);
    await_products<0>();
    weighing.hold();
    ring.release_previous();
    softmax.rescale(weighing.sums);
    weighing.take(scoring.scores);
    load(key - attention_keys + keys_ahead);
  }
  weighing.hold();
  begin_products();
  weighing.start(ring.address());
  await_products<0>();
  pin(weighing.sums);

  if (arguments.teams > 1)
    join_teams(weighing.sums, softmax, team, arguments.teams, team_warps * warp_size);
  if (team == 0) softmax.store(weighing.sums, head, query);
}

}  // namespace

Entry<WarpgroupAttentionArguments> wgmma_attention(int width) {
  return width == 64 ? attend_in_warpgroups<64> : attend_in_warpgroups<128>;
}

}  // namespace tercel::cuda::hopper
