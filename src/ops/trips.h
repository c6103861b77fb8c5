#pragma once

#include "base/error.h"
#include "graph/limits.h"

namespace tercel {

/// A loop that has not ended by now is taken not to end.
inline constexpr Index max_trips = 100'000;

/// Counts the trips of a loop together with those of all the loops inside it, which multiply.
class Trips {
 public:
  Trips() : total_(outermost != nullptr ? outermost->total_ : own_) {
    if (outermost == nullptr) outermost = this;
    FoldingBudget::begin_loop();
  }
  ~Trips() {
    if (outermost == this) outermost = nullptr;
  }
  Trips(const Trips&) = delete;
  Trips& operator=(const Trips&) = delete;

  void expect_room_for(Index count) const {
    if (count <= max_trips - total_) return;
    fail("it does not end within the limit of {} trips, those of nested loops included", max_trips);
  }

  void take_one() {
    expect_room_for(1);
    ++total_;
  }

 private:
  // The interpreter stands between a loop and those in its body, and knows nothing of trips.
  static inline thread_local Trips* outermost = nullptr;

  Index own_ = 0;
  Index& total_;
};

}  // namespace tercel
