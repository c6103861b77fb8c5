#pragma once

namespace tercel {

/// One output position along one axis: `(1 - fraction) * input[low] + fraction * input[high]`.
struct ResampleTap {
  int low = 0;
  int high = 0;
  float fraction = 0;
};

}  // namespace tercel
