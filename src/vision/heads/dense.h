#pragma once

// Outputs that have a value, or several, for each part of the picture.

#include "vision/heads/head.h"
#include "vision/planes.h"

namespace tercel {

inline bool is_from_paddle(const Outline& outline) {
  return outline.model->producer.starts_with("Paddle") || outline.picture_name() == "x";
}

struct DenseMap {
  std::size_t output = 0;
  Index channels = 1;
  InputSize cells;
  bool channels_last = false;

  /// Empty unless the output is [B, h, w], NCHW or NHWC, with the input's proportions and no
  /// larger.
  static std::optional<DenseMap> of(const Outline& outline, std::size_t output);

  /// As [B, C, h, w].
  Value* value(HeadBuilder& builder) const;

  /// Makes that an output, and returns its position.
  std::size_t give(HeadBuilder& builder) const { return builder.give(value(builder)); }

  Planes planes(const PictureResults& results, std::size_t position) const {
    return {results.floats(position).data(), cells.height, cells.width, channels};
  }

  /// Over all of the region.
  Stretch stretch(const PictureResults& results) const {
    return Stretch::of(results.frame, results.size, cells, pixels_of(results.region));
  }
};

}  // namespace tercel
