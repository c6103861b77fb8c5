// The scores are never stored. Keys are taken a stretch at a time; each query keeps its largest
// score so far, and rescales its sums whenever that grows.

#include "cuda/kernels/matrices.cuh"

namespace tercel::cuda {
namespace {

constexpr float negative_infinity = -__builtin_huge_valf();

/// One query's softmax in the making. Scores are in units of log 2.
struct RunningSoftmax {
  float largest = -3e38F;  // Finite, so that a stretch that is wholly masked adds zeros, not NaN.
  float total = 0;

  /// Takes a stretch's largest score, and returns the factor for the sums so far.
  __device__ float admit(float score) {
    const float before = largest;
    largest = fmaxf(largest, score);
    const float factor = quick_exp2(before - largest);
    total *= factor;
    return factor;
  }

  __device__ float weigh(float score) {
    const float weight = quick_exp2(score - largest);
    total += weight;
    return weight;
  }
};

/// Exporters mask with the lowest float, which must stay finite when it is scaled.
__device__ float mask_at(const AttentionArguments& arguments, int head_offset, int query, int key) {
  const Matrices& mask = arguments.mask;
  const int offset = head_offset + min(query, arguments.query_count - 1) * mask.row_stride +
                     min(key, arguments.key_count - 1) * mask.column_stride;
  const float value = arguments.mask_element == Element::f16
                          ? __half2float(static_cast<const __half*>(mask.data)[offset])
                          : static_cast<const float*>(mask.data)[offset];
  return value == negative_infinity ? value : fmaxf(value, -1e38F) * log2_e;
}

/// Over the lanes whose numbers differ only below `lanes`.
template <class Fold>
__device__ float across_lanes(int lanes, float value, Fold fold) {
#pragma unroll
  for (int distance = 1; distance < lanes; distance *= 2) {
    value = fold(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

__device__ float largest_across(int lanes, float value) {
  return across_lanes(lanes, value, [](float a, float b) { return fmaxf(a, b); });
}

__device__ float sum_across(int lanes, float value) {
  return across_lanes(lanes, value, [](float a, float b) { return a + b; });
}

/// A warp's 16 queries.
template <int Width>
struct Queries {
  using Scores = float[attention_keys / 2];

  Fragment fragments[Width / 16];
  RunningSoftmax softmax[2];
  float sums[Width / 2] = {};

  __device__ void score(Scores& scores, SharedRows<Width> keys, int key_count) const {
#pragma unroll
    for (int key = 0; key < attention_keys; key += 16) {
      if (key >= key_count) break;
#pragma unroll
      for (int depth = 0; depth < Width; depth += 16) {
        Fragment b;
        keys.load_right_from_columns(b, key, depth);
        mma(&scores[key / 2], fragments[depth / 16], b);
      }
    }
  }

  __device__ void add_values(const Scores& scores, SharedRows<Width> values, int key_count) {
    float largest[2] = {negative_infinity, negative_infinity};
#pragma unroll
    for (int i = 0; i < attention_keys / 2; ++i)
      largest[i / 2 % 2] = fmaxf(largest[i / 2 % 2], scores[i]);
    const float factors[2] = {softmax[0].admit(largest_across(4, largest[0])),
                              softmax[1].admit(largest_across(4, largest[1]))};
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) sums[i] *= factors[i / 2 % 2];

#pragma unroll
    for (int key = 0; key < attention_keys; key += 16) {
      if (key >= key_count) break;
      Fragment weights;  // Sums lie in registers just as a left operand does.
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        weights[i] = pack_halves(softmax[i % 2].weigh(scores[key / 2 + 2 * i]),
                                 softmax[i % 2].weigh(scores[key / 2 + 2 * i + 1]));
      }
#pragma unroll
      for (int column = 0; column < Width; column += 16) {
        Fragment b;
        values.load_right_from_rows(b, column, key);
        mma(&sums[column / 2], weights, b);
      }
    }
  }
};

template <int Width>
__global__ void __launch_bounds__(attention_max_warps* warp_size, Width <= 64 ? 2 : 1)
    attend_halves(const __grid_constant__ AttentionArguments arguments) {
  using Tile = SharedRows<Width>;
  let_next_kernel_start();
  const Division place = arguments.query_tiles.divide(blockIdx.x);
  const Position head(arguments.heads, place.quotient);
  const int block_queries = blockDim.x / 2;
  const int first_query = place.remainder * block_queries;
  const int query = first_query + warp_id() * 16;
  const Tile query_tile{shared_address(shared_memory())};
  const auto stage = [&](int key, int side) {
    const int before = block_queries + (key / attention_keys % 2 * 2 + side) * attention_keys;
    return Tile{query_tile.address + before * Tile::row_bytes};
  };
  const __half* keys = matrix_at<__half>(arguments.keys, head);
  const __half* values = matrix_at<__half>(arguments.values, head);
  const auto fetch = [&](int key) {
    const int left = arguments.key_count - key;
    const int rows = min((left + 15) / 16 * 16, attention_keys);
    const int key_stride = arguments.keys.row_stride;
    const int value_stride = arguments.values.row_stride;
    stage(key, 0).copy(rows, keys + key * key_stride, key_stride, left, arguments.key_width);
    stage(key, 1).copy(rows, values + key * value_stride, value_stride, left,
                       arguments.value_width);
    commit_copies();
  };

  await_earlier_kernels();
  const int query_stride = arguments.queries.row_stride;
  query_tile.copy(block_queries,
                  matrix_at<__half>(arguments.queries, head) + first_query * query_stride,
                  query_stride, arguments.query_count - first_query, arguments.key_width);
  fetch(0);

  Queries<Width> queries;
  for (int key = 0; key < arguments.key_count; key += attention_keys) {
    await_copies<0>();
    __syncthreads();
    const int left = arguments.key_count - key;
    if (left > attention_keys) fetch(key + attention_keys);
    if (query >= arguments.query_count) continue;
    if (key == 0) {
#pragma unroll
      for (int i = 0; i < Width / 16; ++i) {
        query_tile.load_left(queries.fragments[i], query - first_query, i * 16);
      }
    }

    float scores[attention_keys / 2] = {};
    queries.score(scores, stage(key, 0), left);
    const auto key_of = [](int i) { return i / 4 * 8 + lane_id() % 4 * 2 + i % 2; };
#pragma unroll
    for (float& score : scores) score *= arguments.scale * log2_e;
    if (arguments.mask.data != nullptr) {
      const int offset = head.offset(arguments.mask.strides);
#pragma unroll
      for (int i = 0; i < attention_keys / 2; ++i) {
        scores[i] +=
            mask_at(arguments, offset, query + lane_id() / 4 + i / 2 % 2 * 8, key + key_of(i));
      }
    }
    if (left < attention_keys) {
#pragma unroll
      for (int i = 0; i < attention_keys / 2; ++i) {
        if (key_of(i) >= left) scores[i] = negative_infinity;
      }
    }
    queries.add_values(scores, stage(key, 1), left);
  }

  const int stride = arguments.output.row_stride;
  store_rows(
      matrix_at<__half>(arguments.output, head) + query * stride, stride,
      arguments.query_count - query, arguments.value_width, queries.sums,
      {1 / sum_across(4, queries.softmax[0].total), 1 / sum_across(4, queries.softmax[1].total)});
}

/// A lane scores one key of each stretch of 32, and sums every 32nd column of the values.
__global__ void __launch_bounds__(attention_max_warps* warp_size)
    attend_floats(const __grid_constant__ AttentionArguments arguments) {
  let_next_kernel_start();
  const auto [head_number, tile] = arguments.query_tiles.divide(blockIdx.x);
  const Position head(arguments.heads, head_number);
  const int query = tile * static_cast<int>(blockDim.x) / warp_size + warp_id();
  if (query >= arguments.query_count) return;
  const auto row = [&](const Matrices& matrices, int index) {
    return matrix_at<float>(matrices, head) + index * matrices.row_stride;
  };
  await_earlier_kernels();

  RunningSoftmax softmax;
  float sums[attention_max_width / warp_size] = {};
  for (int first = 0; first < arguments.key_count; first += warp_size) {
    float score = negative_infinity;
    if (const int key = first + lane_id(); key < arguments.key_count) {
      const float* a = row(arguments.queries, query);
      const float* b = row(arguments.keys, key);
      score = 0;
      for (int i = 0; i < arguments.key_width; ++i) score += a[i] * b[i];
      score *= arguments.scale * log2_e;
      if (arguments.mask.data != nullptr) {
        score += mask_at(arguments, head.offset(arguments.mask.strides), query, key);
      }
    }
    const float factor = softmax.admit(largest_across(warp_size, score));
    const float weight = softmax.weigh(score);
#pragma unroll
    for (float& sum : sums) sum *= factor;
    const float* values = row(arguments.values, first);
    for (int key = 0; key < min(arguments.key_count - first, warp_size); ++key) {
      const float share = __shfl_sync(~0U, weight, key);
#pragma unroll
      for (int i = 0; i < attention_max_width / warp_size; ++i) {
        const int column = i * warp_size + lane_id();
        if (column >= arguments.value_width) continue;
        sums[i] += share * values[key * arguments.values.row_stride + column];
      }
    }
  }
  const float total = sum_across(warp_size, softmax.total);
#pragma unroll
  for (int i = 0; i < attention_max_width / warp_size; ++i) {
    const int column = i * warp_size + lane_id();
    if (column < arguments.value_width) row(arguments.output, query)[column] = sums[i] / total;
  }
}

}  // namespace

Entry<AttentionArguments> half_attention(int width) {
  if (width == 32) return attend_halves<32>;
  return width == 64 ? attend_halves<64> : attend_halves<128>;
}

Entry<AttentionArguments> fp32_attention() { return attend_floats; }

}  // namespace tercel::cuda
