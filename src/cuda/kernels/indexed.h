#pragma once

// The kernels of ops/indexed.h. Each tensor's `strides` follow the walk.

#include "cuda/kernels/strided.h"
#include "ops/functions.h"
#include "ops/region_rule.h"

namespace tercel::cuda {

inline constexpr int indexed_threads = 128;

/// The axis that indices point into.
struct IndexedAxis {
  int length;
  int stride;
};

/// The walk is over the output, and a thread moves one element, or a run of floats that have one
/// index.
struct GatherArguments {
  Walk walk;
  Strides run_starts;
  int run_axis_size;
  Strided output;
  Strided data;
  Strided indices;
  IndexedAxis axis;
  FaultReport fault;
};

Entry<GatherArguments> gather(bool in_runs);

/// The walk is over lines, and each `run_stride` is along the axis. A thread owns one segment of a
/// line: it copies that, and then applies those of the line's updates that fall in it. So no two
/// threads write one element, and updates keep their order.
struct ScatterArguments {
  Walk walk;
  Strided output;
  Strided data;
  Strided indices;
  Strided updates;
  Divisor lines;
  int length;
  int segment;
  int update_count;
  bool combines;
  BinaryKind reduction;
  FaultReport fault;
};

Entry<ScatterArguments> scatter(bool on_floats);

/// The walk is over lines, and each `run_stride` is along the axis.
struct RankArguments {
  Walk walk;
  Strided input;
  Strided output;
  int length;
  int position_bits;
  int count;
  bool largest;

  int team_shift;  ///< For `best`: 1 << team_shift threads share a line. A warp at most, or the
                   ///< block.
  int sorted;      ///< For `top_k`: `count`, rounded up to a power of two.
  std::uint64_t*
      scratch;  ///< That many keys for each line, if they are more than `rank_held_keys`.
};

inline constexpr int rank_threads = 1024;
inline constexpr int rank_held_keys = 4096;

/// For a count of 1.
Entry<RankArguments> best();

/// A thread takes each element, and counts the better ones of its line. For short lines.
Entry<RankArguments> count_better();

/// A block of `rank_threads` takes each line.
Entry<RankArguments> top_k();

/// A thread makes a run of channels of one sum. `strides` follow each tensor's own axes, and each
/// `run_stride` is along its last.
struct SampleArguments {
  Strided images;
  Strided points;
  Strided weights;  ///< May have no data.
  Strided output;
  int threads;
  Divisor runs;
  Divisor sums;  ///< Of one image.
  int samples;
  int height;
  int width;
  int channels;
};

Entry<SampleArguments> sample();

/// A thread makes a run of channels of one bin. The images and the output have their channels last,
/// and `strides` follow each tensor's own axes.
struct RegionArguments {
  Strided images;
  Strided regions;
  Strided numbers;
  Strided output;
  RegionRule rule;
  int threads;
  Divisor runs;
  Divisor columns;
  Divisor rows;
  int bins_across;
  int bins_down;
  int image_count;
  int height;
  int width;
  int channels;
  FaultReport fault;
};

Entry<RegionArguments> align_regions();

}  // namespace tercel::cuda
