#include "cuda/kernels/softmax.cuh"

namespace tercel::cuda {
namespace {

/// The two products of a warp's queries, on halves.
template <int Width>
struct HalfProducts {
  using Number = __half;
  using Tile = SharedRows<Width>;

  Fragment queries[Width / 16];

  __device__ void take_queries(Tile tile, int row) {
#pragma unroll
    for (int i = 0; i < Width / 16; ++i) tile.load_left(queries[i], row, i * 16);
  }

  __device__ void score(Scores& scores, Tile keys, int key_count) const {
#pragma unroll
    for (int key = 0; key < attention_keys; key += 16) {
      if (key >= key_count) break;
#pragma unroll
      for (int depth = 0; depth < Width; depth += 16) {
        Fragment b;
        keys.load_right_from_columns(b, key, depth);
        mma(&scores[key / 2], queries[depth / 16], b);
      }
    }
  }

  __device__ static void add_values(float (&sums)[Width / 2], const Scores& weights, Tile values,
                                    int key_count) {
#pragma unroll
    for (int key = 0; key < attention_keys; key += 16) {
      if (key >= key_count) break;
      Fragment a;
      pack_weights(a, weights, key);
#pragma unroll
      for (int column = 0; column < Width; column += 16) {
        Fragment b;
        values.load_right_from_rows(b, column, key);
        mma(&sums[column / 2], a, b);
      }
    }
  }
};

/// Four floats, each as the sum of two that TF32 holds.
struct Tf32Parts {
  Fragment leading;
  Fragment trailing;

  __device__ explicit Tf32Parts(const Fragment& words) {
    constexpr std::uint32_t last_kept_bit = 1 << 13;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      leading[i] = (words[i] + last_kept_bit / 2) & -last_kept_bit;
      trailing[i] = __float_as_uint(__uint_as_float(words[i]) - __uint_as_float(leading[i]));
    }
  }

  /// sums += these b, for 16 columns and a depth of 8.
  __device__ void multiply(float* sums, const Tf32Parts& b) const {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      mma_tf32(sums + 2 * i, trailing, b.leading[i], b.leading[i + 1]);
      mma_tf32(sums + 2 * i, leading, b.trailing[i], b.trailing[i + 1]);
      mma_tf32(sums + 2 * i, leading, b.leading[i], b.leading[i + 1]);
    }
  }
};

/// The same on floats. Tiles hold each as two halves, which `load_fragment` keeps together.
template <int Width>
struct FloatProducts {
  using Number = float;
  using Tile = SharedRows<2 * Width>;

  Tile queries;

  __device__ void take_queries(Tile tile, int row) {
    queries = {tile.address + row * Tile::row_bytes};
  }

  __device__ void score(Scores& scores, Tile keys, int key_count) const {
#pragma unroll 2
    for (int depth = 0; depth < Width; depth += 8) {
      Fragment words;
      queries.load_left(words, 0, 2 * depth);
      const Tf32Parts a(words);
#pragma unroll
      for (int key = 0; key < attention_keys; key += 16) {
        if (key >= key_count) break;
        keys.load_right_from_columns(words, key, 2 * depth);
        a.multiply(&scores[key / 2], Tf32Parts(words));
      }
    }
  }

  /// A thread's keys 2t and 2t + 1 of each 8 stand for the depths t and t + 4. The stretch is
  /// summed apart, because the tensor cores round towards zero.
  __device__ static void add_values(float (&sums)[Width / 2], const Scores& weights, Tile values,
                                    int key_count) {
    constexpr int row = Tile::row_bytes / 4;
    const auto* const first =
        static_cast<const std::uint32_t*>(__cvta_shared_to_generic(values.address)) +
        lane_id() % 4 * 2 * row + lane_id() / 4;
    float stretch[Width / 2] = {};
#pragma unroll
    for (int key = 0; key < attention_keys; key += 8) {
      if (key >= key_count) break;
      const auto weight = [&](int i) { return __float_as_uint(weights[key / 2 + i]); };
      const Tf32Parts a({weight(0), weight(2), weight(1), weight(3)});
#pragma unroll
      for (int column = 0; column < Width; column += 16) {
        const std::uint32_t* at = first + key * row + column;
        a.multiply(&stretch[column / 2], Tf32Parts({at[0], at[row], at[8], at[row + 8]}));
      }
    }
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) sums[i] += stretch[i];
  }
};

/// Narrow heads need few registers, and are bound by the latency of their loads.
constexpr int resident_blocks(int row_bytes) {
  return row_bytes < 128 ? 3 : row_bytes < 256 ? 2 : 1;
}

template <template <int> class ProductsFor, int Width>
__global__ void __launch_bounds__(attention_max_warps* warp_size,
                                  resident_blocks(ProductsFor<Width>::Tile::row_bytes))
    attend(const __grid_constant__ AttentionArguments arguments) {
  using Tile = typename ProductsFor<Width>::Tile;
  using Number = typename ProductsFor<Width>::Number;
  let_next_kernel_start();
  const Division place = arguments.query_tiles.divide(blockIdx.x);
  const Position head(arguments.heads, place.quotient);
  const int block_queries = blockDim.x / warp_size * attention_queries;
  const int first_query = place.remainder * block_queries;
  const int query = first_query + warp_id() * attention_queries;
  const Tile query_tile{shared_address(shared_memory())};
  const auto stage = [&](int key, int side) {
    const int number = key / attention_keys & (arguments.stages - 1);
    return Tile{query_tile.address +
                (block_queries + (number * 2 + side) * attention_keys) * Tile::row_bytes};
  };
  const auto copy = [&](Tile to, int rows, const Matrices& from, int first, int count, int width) {
    constexpr int halves = sizeof(Number) / 2;
    const Number* start = matrix_at<Number>(from, head) + first * from.row_stride;
    to.copy(rows, reinterpret_cast<const __half*>(start), from.row_stride * halves, count - first,
            width * halves);
  };
  const auto fetch = [&](int key) {
    const int rows = min((arguments.key_count - key + 15) / 16 * 16, attention_keys);
    copy(stage(key, 0), rows, arguments.keys, key, arguments.key_count, arguments.key_width);
    copy(stage(key, 1), rows, arguments.values, key, arguments.key_count, arguments.value_width);
    commit_copies();
  };

  await_earlier_kernels();
  copy(query_tile, block_queries, arguments.queries, first_query, arguments.query_count,
       arguments.key_width);
  fetch(0);

  ProductsFor<Width> products;
  RunningSoftmax<Number> softmax(arguments, head, query);
  softmax.load_grid(head);
  float sums[Width / 2] = {};
  for (int key = 0; key < arguments.key_count; key += attention_keys) {
    if (arguments.stages == 1 && key > 0) {
      __syncthreads();
      fetch(key);
    }
    await_copies<0>();
    __syncthreads();
    const int left = arguments.key_count - key;
    if (arguments.stages > 1 && left > attention_keys) fetch(key + attention_keys);
    if (query >= arguments.query_count) continue;
    if (key == 0) products.take_queries(query_tile, query - first_query);

    Scores scores = {};
    products.score(scores, stage(key, 0), left);
    softmax.weigh(scores, key);
    softmax.rescale(sums);
    products.add_values(sums, scores, stage(key, 1), left);
  }
  softmax.store(sums, head, query);
}

template <template <int> class ProductsFor>
Entry<AttentionArguments> attend_to_width(int width) {
  if (width == 32) return attend<ProductsFor, 32>;
  return width == 64 ? attend<ProductsFor, 64> : attend<ProductsFor, 128>;
}

}  // namespace

Entry<AttentionArguments> mma_attention(Element element, int width) {
  return element == Element::f16 ? attend_to_width<HalfProducts>(width)
                                 : attend_to_width<FloatProducts>(width);
}

}  // namespace tercel::cuda
