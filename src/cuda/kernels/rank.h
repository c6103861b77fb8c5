#pragma once

// Ranking takes one pass over a short line. Long ones take several: each cuts its lines into parts,
// and leaves the best keys of each part to the next.

#include <cstdint>

#include "cuda/kernels/strided.h"

namespace tercel::cuda {

using RankKey = unsigned long long;

inline constexpr int rank_threads = 1024;

/// The walk is over lines, and each `run_stride` is along the axis.
struct RankArguments {
  Walk walk;
  Strided input;
  Strided output;
  int position_bits;
  bool largest;

  const RankKey* from;  ///< What the pass before left, a row for each line. Null to read the input.
  RankKey* to;          ///< [line][part][count]. Null to write positions to the output.
  int from_stride;
  int length;
  Divisor parts;
  int part_length;
  int count;
  int team_shift;  ///< 1 << team_shift threads share a part. A warp at most, or the block.

  int piece_length;  ///< Of the sorted pieces that a part is merged from.
  Divisor chunks;    ///< A warp's worth of keys each, in a part that is merged.

  const RankKey* leaders;  ///< For `sift`: [line][leader_count], each the best of a stretch.
  int leader_count;
  int leaders_wanted;
  int* tallies;  ///< For each line, the keys that `sift` has let through. `select_best` clears it.
};

/// For a few keys of each part.
Entry<RankArguments> take_best(int count);

/// For teams of `rank_threads`. It sorts what it gives, unless that is more than one key a thread.
Entry<RankArguments> select_best();

/// For teams of `rank_threads`. Lets those keys through that are about as good as the last of the
/// leaders that are wanted, in any order. Those of all parts fill one row of `count` keys at most.
Entry<RankArguments> sift();

inline constexpr int most_leaders = 4 * rank_threads;

/// The leaders that may pass `sift` beyond those that are wanted.
constexpr int spare_leaders(int wanted) { return wanted / 4; }

/// For a block whose threads have a key each.
Entry<RankArguments> sort_parts();

/// A block takes a chunk of a part, and its warps share the part's pieces.
Entry<RankArguments> merge_pieces();

/// The only pass for short lines. Each part is one key, for which a thread counts the better ones.
Entry<RankArguments> count_better();

}  // namespace tercel::cuda
