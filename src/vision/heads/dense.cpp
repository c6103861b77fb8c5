#include "vision/heads/dense.h"

#include <algorithm>
#include <cmath>

namespace tercel {

std::optional<DenseMap> DenseMap::of(const Outline& outline, std::size_t output) {
  Shape shape = outline.outputs[output].shape;
  if (shape.size() == 3) shape.insert(shape.begin() + 1, 1);
  if (shape.size() != 4 || shape[0] != 1 || std::ranges::min(shape) < 1) return std::nullopt;
  for (const bool last : {outline.channels_last, !outline.channels_last}) {
    const InputSize cells{shape[last ? 1 : 2], shape[last ? 2 : 3]};
    const Index in_proportion = cells.height * outline.width / outline.height;
    const bool covers = cells.height > 1 && cells.height <= outline.height + 32 &&
                        32 * (cells.height + 1) >= outline.height &&
                        std::abs(cells.width - in_proportion) <= 1 + cells.width / 16;
    if (covers && (!last || outline.outputs[output].rank() == 4))
      return DenseMap{output, shape[last ? 3 : 1], cells, last};
  }
  return std::nullopt;
}

Value* DenseMap::value(HeadBuilder& builder) const {
  Value* map = builder.output(output);
  if (channels_last) return builder.transpose(map, {0, 3, 1, 2});
  return builder.reshape(map, {map->shape()[0], channels, cells.height, cells.width});
}

std::optional<DenseMap> main_map(const Outline& outline) {
  for (const char* name : {"out", "logits", "predicted_depth", "depth", "alpha", "pha"}) {
    if (const auto output = outline.output_named(name)) return DenseMap::of(outline, *output);
  }
  return DenseMap::of(outline, 0);
}

bool has_only_maps_like(const Outline& outline, const DenseMap& map) {
  for (std::size_t i = 0; i < outline.outputs.size(); ++i) {
    const auto other = DenseMap::of(outline, i);
    if (!other || (other->channels != map.channels && is_float(outline.outputs[i].dtype) &&
                   is_float(outline.outputs[map.output].dtype)))
      return false;
    if (map.channels > 1 && other->cells != map.cells) return false;
  }
  return true;
}

bool is_from_ultralytics(const Outline& outline) {
  return outline.says("author") == "Ultralytics" ||
         (outline.picture_name() == "images" && outline.outputs[0].name == "output0");
}

bool is_from_jetson(const Outline& outline) {
  return outline.picture_name() == "input_0" && outline.outputs[0].name == "output_0";
}

InputSize with_short_side(const Region& region, Index length, Index step) {
  constexpr double most_stretched = 4;
  const auto [x, y] = pixels_of(region);
  const auto scaled = [&](Index side, Index other) {
    const double ratio =
        std::clamp(static_cast<double>(side) / static_cast<double>(other), 1.0, most_stretched);
    return std::llround(ratio * static_cast<double>(length) / static_cast<double>(step)) * step;
  };
  return {scaled(y.length, x.length), scaled(x.length, y.length)};
}

void add_shares(const std::vector<Index>& counts, Result& result) {
  for (int i = 0; i < std::ssize(counts); ++i) {
    if (counts[i] > 0) result.classes.push_back(i);
  }
  std::ranges::stable_sort(result.classes, std::greater(), [&](int i) { return counts[i]; });
  for (const int i : result.classes) {
    result.scores.push_back(static_cast<float>(static_cast<double>(counts[i]) /
                                               static_cast<double>(result.map.values.size())));
  }
}

void require_finite(const Planes& planes) {
  // One bad value reaches most of the others, so a sample is enough.
  for (Index i = 0; i < planes.height * planes.width; i += 61) {
    if (!std::isfinite(planes.values[i]))
      fail("its map is not finite; check --mean and --std, or try --precision fp32");
  }
}

bool holds_classes(const OutputOutline& output) {
  return !is_float(output.dtype) || output.last == "ArgMax";
}

}  // namespace tercel
