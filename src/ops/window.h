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
};

}  // namespace tercel
