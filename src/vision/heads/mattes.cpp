// The foreground's opacity: U²-Net, MODNet, IS-Net, BiRefNet and MediaPipe's portraits.

#include <algorithm>

#include "vision/heads/dense.h"

namespace tercel {
namespace {

Match match_matte(const Outline& outline) {
  const auto map = main_map(outline);
  if (!map || map->channels > 2 || holds_classes(outline.outputs[map->output])) return {};
  const OutputOutline& output = outline.outputs[map->output];
  if (!has_only_maps_like(outline, *map) || 8 * map->cells.height < outline.height)
    return {.fits = true};
  if (map->channels == 2) return {.fits = true, .shapes = outline.channels_last};  // MediaPipe's.
  return {.fits = true,
          .names = output.is_named("alpha matte") || output.name == "pha",
          .graph = output.last == "Sigmoid"};
}

Decoding decode_matte(HeadBuilder& builder) {
  DenseMap map = main_map(builder.outline).value();
  const OutputOutline& output = builder.outline.outputs[map.output];
  const bool is_bounded = output.follows("Sigmoid") || output.follows("Softmax") ||
                          output.follows("HardSigmoid") || output.last == "Clip";
  Value* planes = map.value(builder);
  Value* alpha = builder.slice(planes, 1, map.channels - 1, 1);
  if (!is_bounded)
    alpha = builder.sigmoid(map.channels == 2 ? builder.minus(alpha, builder.slice(planes, 1, 0, 1))
                                              : alpha);
  map.channels = 1;
  builder.drop_outputs();
  const auto read = [map, position = builder.give(builder.unary(alpha, {UnaryKind::clip, 0, 1}))](
                        const PictureResults& results, Result& result) {
    const Planes plane = map.planes(results, position);
    require_finite(plane);
    result.map = resized(plane, map.stretch(results));
    const Index opaque =
        std::ranges::count_if(result.map.values, [](float value) { return value > 0.5F; });
    add_shares({std::ssize(result.map.values) - opaque, opaque}, result);
  };
  return {read, {"background", "foreground"}};
}

Conventions matte_conventions(const Outline& outline) {
  // MODNet is known by its instance norms, and MediaPipe's models are small.
  if (is_from_paddle(outline) || outline.has("InstanceNormalization")) return stretched_signed;
  if (outline.channels_last || std::max(outline.height, outline.width) <= 256) return {};
  const bool is_isnet =
      outline.height == 1024 && outline.outputs[0].last == "Sigmoid" && !outline.has("Softmax");
  return is_isnet ? Conventions{.mean = "127.5"} : stretched_imagenet;
}

}  // namespace

extern const Head matte_head{.name = "alpha-map",
                             .task = Task::matte,
                             .match = match_matte,
                             .decode = decode_matte,
                             .adapt = matte_conventions,
                             .size = {512, 512}};

}  // namespace tercel
