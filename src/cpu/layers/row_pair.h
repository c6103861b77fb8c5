#pragma once

#include <utility>

#include "cpu/micro/microkernels.h"

namespace tercel::cpu {

/// The two input rows that a resampling blends, each at the output's width. Going down the output,
/// each is made once and serves all the rows that read it.
class RowPair {
 public:
  /// `room` has twice `rows` rows.
  RowPair(Rows<float> room, Index rows) : upper_{room}, lower_{{room[rows], room.stride}} {}

  // Each calls `make(source, to)`, unless it has that row already. The upper is asked for first.

  Rows<const float> upper(const float* source, const auto& make) {
    if (lower_.source == source) std::swap(upper_, lower_);
    return upper_.hold(source, make);
  }

  Rows<const float> lower(const float* source, const auto& make) {
    return lower_.hold(source, make);
  }

 private:
  struct Held {
    Rows<float> values;
    const float* source = nullptr;

    Rows<float> hold(const float* wanted, const auto& make) {
      if (std::exchange(source, wanted) != wanted) make(wanted, values);
      return values;
    }
  };

  Held upper_;
  Held lower_;
};

}  // namespace tercel::cpu
