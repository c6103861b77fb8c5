// Depth, or its inverse, as the model gives it: MiDaS, DPT, Depth Anything and Ultralytics' own.

#include "base/strings.h"
#include "vision/heads/dense.h"

namespace tercel {
namespace {

Match match_depth(const Outline& outline) {
  const auto map = main_map(outline);
  if (!map || map->channels != 1 || holds_classes(outline.outputs[map->output])) return {};
  const OutputOutline& output = outline.outputs[map->output];
  const bool is_positive =
      is_listed(output.last, "Relu Exp Softplus Reciprocal") ||
      (output.last == "Mul" && output.follows("Relu") && outline.is_transformer());
  return {.fits = true,
          .names = output.is_named("depth disp"),
          .graph = is_positive && has_only_maps_like(outline, *map)};
}

Decoding decode_depth(HeadBuilder& builder) {
  const DenseMap map = main_map(builder.outline).value();
  const bool aligns_corners =
      is_from_ultralytics(builder.outline) && builder.settings.given("fit").empty();
  Value* depth = map.value(builder);
  builder.drop_outputs();
  return {[=, position = builder.give(depth)](const PictureResults& results, Result& result) {
    const Planes plane = map.planes(results, position);
    require_finite(plane);
    result.map = resized(
        plane, aligns_corners ? Stretch::corner_to_corner(map.cells, pixels_of(results.region))
                              : map.stretch(results));
  }};
}

/// Depth Anything is built on DINOv2, whose patches have this side.
constexpr Index dino_patch = 14;

Conventions depth_conventions(const Outline& outline) {
  if (is_from_ultralytics(outline) || is_from_jetson(outline) || outline.channels_last ||
      outline.outputs[0].last == "Sigmoid")
    return {};
  const bool is_dpt = outline.first_stride != dino_patch && outline.has("Softmax");
  Conventions conventions = is_dpt ? stretched_signed : stretched_imagenet;
  if (outline.picture_name() == "pixel_values") conventions.resample = "pil-bicubic";
  return conventions;
}

std::optional<InputSize> depth_size(const Outline& outline, const Region& region) {
  return outline.first_stride == dino_patch
             ? std::optional(with_short_side(region, 518, dino_patch))
             : std::nullopt;
}

}  // namespace

extern const Head depth_head{.name = "depth-map",
                             .task = Task::depth,
                             .match = match_depth,
                             .decode = decode_depth,
                             .adapt = depth_conventions,
                             .size = {384, 384},
                             .size_for = depth_size};

}  // namespace tercel
