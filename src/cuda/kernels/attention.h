#pragma once

// The scores are never stored. Keys are taken a stretch at a time; each query keeps its largest
// score so far, and rescales its sums whenever that grows.

#include "cuda/kernels/matrices.h"

namespace tercel::cuda {

inline constexpr int attention_max_width = 128;
inline constexpr int attention_keys = 64;     ///< In a stretch.
inline constexpr int attention_queries = 16;  ///< Of a warp.
inline constexpr int attention_max_warps = 8;

struct ScorePlace {
  int query;
  int key;
};

/// Where a lane's ith score lies among a warp's queries and a stretch of keys.
TERCEL_HOST_DEVICE constexpr ScorePlace place_of_score(int lane, int i) {
  return {lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2 + i % 2};
}

/// A mask's element in units of log 2. Exporters mask with the lowest float, which must stay
/// finite.
TERCEL_HOST_DEVICE constexpr float in_powers_of_two(float mask) {
  constexpr float lowest = -1e38F;
  return (mask < lowest && mask > -__builtin_huge_valf() ? lowest : mask) * 1.44269504F;
}

enum class MaskForm : std::uint8_t {
  none,
  strided,
  pairs,  ///< Halves, whose keys are adjacent and aligned in twos.

  /// A constant that the host has put `in_powers_of_two`, and in the order in which warps read it:
  /// [16 queries][stretch of keys][8][lane][4], which is a lane's 32 scores.
  arranged,

  grid,  ///< A term for the key's row, and one for its column.
};

/// Each warp keeps its queries' terms in shared memory: those of the columns, then of the rows.
struct KeyGrid {
  Matrices by_column;
  Divisor columns;
  int rows;
  int table_offset;  ///< In bytes, of the first warp's.

  /// In elements. The excess spreads queries over the banks.
  TERCEL_HOST_DEVICE int table_stride() const {
    return (columns.value() + rows + 15) / 16 * 16 + 8;
  }
};

/// The grid is (heads x query tiles).
struct AttentionArguments {
  Walk heads;
  Divisor query_tiles;
  int query_count;
  int key_count;
  int key_width;
  int value_width;
  float scale;
  Matrices queries;
  Matrices keys;
  Matrices values;
  Matrices output;
  Matrices mask;
  Element mask_element;
  MaskForm mask_form;
  KeyGrid grid;
  int stages;  ///< Stretches of keys and values that shared memory holds.
};

/// With `mma.sync`, on halves or floats. `width` is 32, 64 or 128, and no less than the keys' and
/// the values'. Shared memory holds the queries, then one or two stages.
Entry<AttentionArguments> mma_attention(Element element, int width);

}  // namespace tercel::cuda
