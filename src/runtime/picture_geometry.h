#pragma once

// Where a network's input lies in a frame: filters along the axes, and warps.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/index.h"
#include "runtime/picture_taps.h"

namespace tercel {

/// A stretch of one axis.
struct Placement {
  Index start = 0;
  Index length = 0;
};

/// The first two are OpenCV's `INTER_LINEAR` and `INTER_NEAREST_EXACT` on floats, and the third is
/// the first on bytes. Pillow's widen their kernels as they shrink a picture, which antialiases it.
enum class Resampling : std::uint8_t {
  linear,
  nearest,
  opencv,
  pil_bilinear,
  pil_bicubic,
  pil_lanczos
};

constexpr Sampling sampling_for(Resampling resampling) {
  if (resampling == Resampling::linear || resampling == Resampling::nearest)
    return Sampling::blended;
  return resampling == Resampling::opencv ? Sampling::blended_coarsely : Sampling::filtered;
}

/// For each of a network's rows, or columns, a run of the frame's and their weights.
struct AxisFilter {
  std::vector<Tap> taps;
  std::vector<int> weights;
  int stride = 0;  ///< From the weights of one tap to those of the next.

  /// Scales `source` of the frame onto `target` of the input's `size` positions. `target` may stick
  /// out of those. No pixel outside `source` has any weight.
  void aim(Resampling resampling, Placement source, Placement target, Index size);

  const int* weights_of(Index position) const { return weights.data() + position * stride; }

  /// The positions that are not margin.
  Placement covered() const;
};

/// The least run that holds all of `taps`. It is margin if they all are.
Tap span_of(std::span<const Tap> taps);

Warp inverse_of(const Warp& warp);

/// Takes a rectangle at the origin onto `corners`, which run clockwise from its top left.
Warp warp_onto(float width, float height, const std::array<Spot, 4>& corners);

}  // namespace tercel
