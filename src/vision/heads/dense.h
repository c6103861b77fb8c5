#pragma once

// Outputs that have a value, or several, for each part of the picture. Shapes cannot tell classes,
// opacity and depth apart, so the graph's last function speaks for them, and the user has the last
// word.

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

/// The output that is named as the result, else the first. Others are side results of training.
std::optional<DenseMap> main_map(const Outline& outline);

/// Whether the model gives nothing but maps like `map`, at any size.
bool has_only_maps_like(const Outline& outline, const DenseMap& map);

bool is_from_ultralytics(const Outline& outline);

bool is_from_jetson(const Outline& outline);

/// With the picture's proportions, and sides that are multiples of `step`.
InputSize with_short_side(const Region& region, Index length, Index step);

/// Fills in the rows: each class that occurs, by falling share.
void add_shares(const std::vector<Index>& counts, Result& result);

void require_finite(const Planes& planes);

bool holds_classes(const OutputOutline& output);

}  // namespace tercel
