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

/// Numbers the elements of all lines in the order in which they lie.
struct LineElements {
  Divisor lines;
  Divisor length;
  bool lines_are_adjacent;  ///< And not the elements of each.

  TERCEL_HOST_DEVICE int count() const { return lines.value() * length.value(); }

  TERCEL_HOST_DEVICE int number(int line, int place) const {
    return lines_are_adjacent ? place * lines.value() + line : line * length.value() + place;
  }

  /// The line, and the place in it.
  TERCEL_HOST_DEVICE Division find(int number) const {
    if (!lines_are_adjacent) return length.divide(number);
    const Division division = lines.divide(number);
    return {division.remainder, division.quotient};
  }
};

/// The walk is over lines, and each `run_stride` is along the axis. A thread makes one element, and
/// applies the updates for it in their order.
struct ScatterArguments {
  Walk walk;
  Strided output;
  Strided data;
  Strided indices;
  Strided updates;
  LineElements targets;
  LineElements sources;
  bool combines;
  BinaryKind reduction;
  FaultReport fault;

  /// For each target, the place in its line of one of its updates, plus one; and likewise for each
  /// update, the next. The first are zeros before and after. If null, threads read all indices.
  int* first_updates;
  int* next_updates;
};

/// A thread takes each update. Unless they are combined, only each target's last is listed.
Entry<ScatterArguments> list_updates();

Entry<ScatterArguments> scatter(bool on_floats);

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
