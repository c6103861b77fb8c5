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

  const RankKey* from;  ///< What the pass before left, as [line][length]. Null to read the input.
  RankKey* to;          ///< [line][part][count]. Null to write positions to the output.
  int length;
  Divisor parts;
  int part_length;
  int count;
  int team_shift;  ///< 1 << team_shift threads share a part. A warp at most, or the block.
};

/// Reads its part once for each key that it gives, so it is for a few.
Entry<RankArguments> take_best();

/// For teams of `rank_threads`. It sorts what it gives, unless that is more than one key a thread.
Entry<RankArguments> select_best();

/// A last pass, in which each part is one key: its team counts the better keys of the whole line.
/// `from`, if given, must be in sorted pieces of `rank_threads`.
Entry<RankArguments> count_better();

}  // namespace tercel::cuda
