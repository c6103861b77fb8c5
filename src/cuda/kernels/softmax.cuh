#pragma once

// What the attention kernels do between their two products.

#include "cuda/kernels/attention.h"
#include "cuda/kernels/matrices.cuh"

namespace tercel::cuda {

inline constexpr float negative_infinity = -__builtin_huge_valf();

/// A thread's share of a warp's scores for a stretch of keys: see `place_of_score`.
inline constexpr int thread_scores = attention_keys / 2;
using Scores = float[thread_scores];

/// The softmax of a warp's queries in the making. A thread has a share in two of them.
template <class Number>
class RunningSoftmax {
 public:
  /// In units of log 2. Finite, so that a stretch that is wholly masked adds zeros, not NaN.
  float largest[2] = {-3e38F, -3e38F};
  float totals[2] = {};

  __device__ RunningSoftmax(const AttentionArguments& arguments, const Position& head, int query)
      : arguments_(arguments),
        mask_offset_(head.offset(arguments.mask.strides)),
        query_(min(query, (arguments.query_count - 1) & -attention_queries)) {}

  /// Comes first, once the kernels before this one have ended.
  __device__ void load_grid(const Position& head) const {
    if (arguments_.mask_form != MaskForm::grid) return;
    const KeyGrid& grid = arguments_.grid;
    const int columns = grid.columns.value();
    for (int term = lane_id(); term < columns + grid.rows; term += warp_size) {
      const Matrices& terms = term < columns ? grid.by_column : arguments_.mask;
      const Number* from = matrix_at<Number>(terms, head) +
                           (term < columns ? term : term - columns) * terms.column_stride;
      Number values[attention_queries];
#pragma unroll
      for (int i = 0; i < attention_queries; ++i)
        values[i] = from[min(query_ + i, arguments_.query_count - 1) * terms.row_stride];
#pragma unroll
      for (int i = 0; i < attention_queries; ++i) table(i)[term] = values[i];
    }
    __syncwarp();
  }

  /// Turns the products of the stretch that starts at `key` into weights. The sums so far must be
  /// rescaled before those are used.
  __device__ void weigh(Scores& scores, int key) {
    // Without a mask, a positive scale can wait for the subtraction, where it costs nothing.
    float scale = arguments_.scale * log2_e;
    if (arguments_.mask_form == MaskForm::grid) {
      add_grid(scores, key);
      scale = log2_e;
    } else if (arguments_.mask_form != MaskForm::none || scale <= 0) {
#pragma unroll
      // NOLINTNEXTLINE(modernize-loop-convert): nvcc would not unroll that, and spill the scores.
      for (int i = 0; i < thread_scores; ++i) scores[i] *= scale;
      scale = 1;
      add_mask(scores, key);
    }
    if (const int left = arguments_.key_count - key; left < attention_keys) {
#pragma unroll
      for (int i = 0; i < thread_scores; ++i) {
        if (place_of_score(lane_id(), i).key >= left) scores[i] = negative_infinity;
      }
    }
    float best[2] = {negative_infinity, negative_infinity};
#pragma unroll
    for (int i = 0; i < thread_scores; ++i) best[i / 2 % 2] = fmaxf(best[i / 2 % 2], scores[i]);
#pragma unroll
    for (int row = 0; row < 2; ++row) admit(row, largest_across(4, best[row]) * scale);
#pragma unroll
    for (int i = 0; i < thread_scores; ++i) {
      scores[i] = quick_exp2(fmaf(scores[i], scale, -largest[i / 2 % 2]));
      totals[i / 2 % 2] += scores[i];
    }
  }

  __device__ void admit(int row, float score) {
    const float before = largest[row];
    largest[row] = fmaxf(before, score);
    factors_[row] = quick_exp2(before - largest[row]);
    totals[row] *= factors_[row];
  }

  /// For what was last admitted.
  template <int Count>
  __device__ void rescale(float (&sums)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] *= factors_[i / 2 % 2];
  }

  template <int Count>
  __device__ void store(const float (&sums)[Count], const Position& head, int query) const {
    const int stride = arguments_.output.row_stride;
    store_rows(matrix_at<Number>(arguments_.output, head) + query * stride, stride,
               arguments_.query_count - query, arguments_.value_width, sums,
               {1 / sum_across(4, totals[0]), 1 / sum_across(4, totals[1])});
  }

 private:
  __device__ Number* table(int query) const {
    const int row = threadIdx.x / warp_size * attention_queries + query;
    return reinterpret_cast<Number*>(shared_memory() + arguments_.grid.table_offset) +
           row * arguments_.grid.table_stride();
  }

  /// Also applies the scale.
  __device__ void add_grid(Scores& scores, int key) const {
    const Divisor& columns = arguments_.grid.columns;
    const int lane = opaque(lane_id());
    const int first = key + place_of_score(lane, 0).key;
    const auto add = [&](auto cell_of) {
#pragma unroll
      for (int i = 0; i < thread_scores; i += 2) {
        const Number* terms = table(place_of_score(lane, i).query);
        const auto [row, column] = cell_of(place_of_score(0, i).key);
        const auto by_row = static_cast<float>(terms[columns.value() + row]);
        float pair[2];
        load_vector(pair, terms + column);
        scores[i] = fmaf(scores[i], arguments_.scale, pair[0] + by_row);
        scores[i + 1] = fmaf(scores[i + 1], arguments_.scale, pair[1] + by_row);
      }
    };
    if (columns.value() % attention_keys == 0) {  // The stretch lies within one row.
      const Division cell = columns.divide(first);
      add([&](int offset) { return Division{cell.quotient, cell.remainder + offset}; });
    } else {
      add([&](int offset) {
        return columns.divide(min(first + offset, arguments_.key_count - 2));
      });
    }
  }

  __device__ void add_mask(Scores& scores, int key) const {
    const Matrices& mask = arguments_.mask;
    const MaskForm form = arguments_.mask_form;
    const int lane = opaque(lane_id());
    if (form == MaskForm::arranged) {
      const float* from = static_cast<const float*>(mask.data) +
                          (mask_offset_ + query_ * mask.row_stride + key * attention_queries);
#pragma unroll
      for (int i = 0; i < thread_scores; i += 4) {
        float four[4];
        load_vector(four, from + i * warp_size + lane * 4);
#pragma unroll
        for (int j = 0; j < 4; ++j) scores[i + j] += four[j];
      }
    } else if (form == MaskForm::pairs) {
      // Such a mask can be far larger than the cache.
      if (const int ahead = key + (1 + lane / 16) * attention_keys; ahead < arguments_.key_count)
        prefetch(mask_row<__half>(lane % 16) + ahead);
#pragma unroll
      for (int i = 0; i < thread_scores; i += 2) {
        const ScorePlace place = place_of_score(lane, i);
        float pair[2];
        load_or_zeros(pair, mask_row<__half>(place.query) + key + place.key,
                      key + place.key < arguments_.key_count);
        scores[i] = fmaf(pair[0], log2_e, scores[i]);
        scores[i + 1] = fmaf(pair[1], log2_e, scores[i + 1]);
      }
    } else if (form == MaskForm::strided) {
      arguments_.mask_element == Element::f16 ? add_strided<__half>(scores, key, lane)
                                              : add_strided<float>(scores, key, lane);
    }
  }

  template <class T>
  __device__ const T* mask_row(int query) const {
    const Matrices& mask = arguments_.mask;
    return static_cast<const T*>(mask.data) +
           (mask_offset_ + min(query_ + query, arguments_.query_count - 1) * mask.row_stride);
  }

  template <class T>
  __device__ void add_strided(Scores& scores, int key, int lane) const {
#pragma unroll
    for (int i = 0; i < thread_scores; ++i) {
      const ScorePlace place = place_of_score(lane, i);
      const int column = min(key + place.key, arguments_.key_count - 1);
      scores[i] +=
          in_powers_of_two(mask_row<T>(place.query)[column * arguments_.mask.column_stride]);
    }
  }

  const AttentionArguments& arguments_;
  int mask_offset_;
  int query_;
  float factors_[2] = {};
};

/// The weights of 16 keys. Sums lie in registers just as a left operand does.
__device__ inline void pack_weights(Fragment& to, const Scores& weights, int key) {
#pragma unroll
  for (int i = 0; i < 4; ++i)
    to[i] = pack_halves(weights[key / 2 + 2 * i], weights[key / 2 + 2 * i + 1]);
}

}  // namespace tercel::cuda
