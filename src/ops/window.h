#pragma once

#include <cstdint>
#include <vector>

#include "base/shape.h"

namespace tercel {

/// How a window slides along one spatial axis. Output position o reads the input at
/// `o * stride - pad_begin + tap * dilation` for each tap below `kernel`.
struct WindowAxis {
  Index input = 1;
  Index output = 1;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;  ///< As declared. With ceil_mode the last window may reach beyond it.
};

enum class AutoPad : std::uint8_t { none, same_upper, same_lower, valid };

/// The attributes that convolutions and pools share. An empty list takes ONNX's default.
struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads;  ///< All the beginnings, then all the ends.
  AutoPad auto_pad = AutoPad::none;
  bool ceil_mode = false;

  /// One entry for each spatial axis of `input` ([N, C, spatial...]), with padding made explicit.
  /// `weights`, if given, supplies the kernel's size.
  std::vector<WindowAxis> resolve(const Shape& input, const Shape& weights = {}) const;

  bool operator==(const Window&) const = default;
};

/// " 3x3, strides 2x2", without what has its default.
std::string to_string(const Window& window);

/// `leading` followed by the number of outputs along each axis.
Shape window_output_shape(Shape leading, const std::vector<WindowAxis>& axes);

/// The number of taps in a window.
Index tap_count(const std::vector<WindowAxis>& axes);

inline constexpr Index in_padding = -1;
inline constexpr Index beyond_padding = -2;

/// For each output position, the position in an input plane that one tap reads there, or one of
/// the two constants above. Taps and positions are numbered in row-major order.
std::vector<Index> tap_sources(const std::vector<WindowAxis>& axes, Index tap);

}  // namespace tercel
