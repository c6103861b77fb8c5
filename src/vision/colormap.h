#pragma once

#include <string_view>

#include "vision/canvas.h"

namespace tercel {

/// Colours for numbers.
struct Colormap {
  std::array<std::uint32_t, 17> stops;  ///< 0xRRGGBB, evenly spaced from the lowest number up.

  /// As Matplotlib names it, in any case, with or without "-inverted".
  static Colormap named(std::string_view given);

  /// `share` is from 0 to 1.
  Color at(float share) const;
};

}  // namespace tercel
