#pragma once

#include "base/index.h"

namespace tercel::cpu {

/// Memory that later work will touch. A product asks for a few cache lines of it with each of its
/// register tiles, so that the wait for them passes while the multipliers are busy.
class Lookahead {
 public:
  /// Whatever is added is spread evenly over this many calls of `fetch`.
  explicit Lookahead(Index tiles) : tiles_(tiles) {}

  /// Adds `runs` runs of `length` floats, `stride` apart. They need not exist.
  void add(const float* start, Index stride, Index runs, Index length) {
    if (stride >= length && stride <= length + line) {
      length = runs * stride;
      runs = 1;
    }
    const Index run_lines = ceil_div(length, line);
    streams_[count_++] = {.next = start,
                          .left = runs * run_lines,
                          .left_in_run = run_lines,
                          .run_lines = run_lines,
                          .gap = stride - run_lines * line,
                          .pace = ceil_div(runs * run_lines, tiles_)};
  }

  [[gnu::always_inline]] void fetch() {
    for (int i = 0; i < count_; ++i) {
      Stream& stream = streams_[i];
      const Index lines = stream.pace < stream.left ? stream.pace : stream.left;
      stream.left -= lines;
      const float* next = stream.next;
      Index left_in_run = stream.left_in_run;
      for (Index n = 0; n < lines; ++n) {
        __builtin_prefetch(next, 0, 2);
        next += line;
        if (--left_in_run > 0) continue;
        next += stream.gap;
        left_in_run = stream.run_lines;
      }
      stream.next = next;
      stream.left_in_run = left_in_run;
    }
  }

 private:
  static constexpr Index line = 64 / sizeof(float);

  /// Counts are in cache lines.
  struct Stream {
    const float* next;
    Index left;
    Index left_in_run;
    Index run_lines;
    Index gap;
    Index pace;
  };

  Index tiles_;
  int count_ = 0;
  Stream streams_[3];  ///< A layer's input, output and residual.
};

}  // namespace tercel::cpu
