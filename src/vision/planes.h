#pragma once

// From a network's coarse maps to a picture's pixels. All resizing here is bilinear, and is never
// done for pixels whose four cells agree on the answer.

#include <optional>
#include <vector>

#include "tercel/predictor.h"
#include "vision/recipe.h"

namespace tercel {

/// Maps that lie one after another, each row by row.
struct Planes {
  const float* values = nullptr;
  Index height = 0;
  Index width = 0;
  Index count = 1;

  const float* row(Index y, Index plane = 0) const { return values + (plane * height + y) * width; }
};

/// How a rectangle of pixels lies over the cells of a map.
struct Stretch {
  /// The two cells around a pixel along one axis, and the share of the second.
  struct Blend {
    int first, second;
    float share;
  };

  int left = 0, top = 0;
  std::vector<Blend> columns, rows;

  /// For a map of `cells` over a network's input of `size`, in which a picture lies as `frame`
  /// says.
  static Stretch of(const Frame& frame, InputSize size, InputSize cells, const PixelRegion& pixels);

  /// For a map whose corner cells lie on the corner pixels.
  static Stretch corner_to_corner(InputSize cells, const PixelRegion& pixels);

  bool empty() const { return columns.empty() || rows.empty(); }
};

Patch<float> resized(const Planes& plane, const Stretch& stretch);

/// For a map of classes, which cannot be blended.
Patch<float> nearest_cells(const Planes& plane, const Stretch& stretch);

/// The pixels that are above `level`, cut to the cells that are.
Mask mask_above(const Planes& plane, const Stretch& whole, float level);

/// The number of the highest plane at each pixel, other than `ignored`; -1 if none is above
/// `least`.
Patch<float> highest_planes(const Planes& planes, const Stretch& stretch, float least, int ignored);

/// Writes the weighted sum of `planes` into `sum`, a plane, in the cells that `stretch` reads.
void mix_planes(const Planes& planes, std::span<const float> weights, const Stretch& stretch,
                float* sum);

}  // namespace tercel
