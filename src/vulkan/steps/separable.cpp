// A depthwise layer and the 1x1 layer behind it, as one kernel or as two. One saves a barrier and
// the traffic between them, but computes the first layer anew for each column of tiles.

#include "vulkan/steps/layer.h"
#include "vulkan/steps/tiling.h"
#include "vulkan/steps/weights.h"

namespace tercel::vulkan {
namespace {

Variants in_one_kernel(const Layer& first, const Layer& second, Target& target, std::size_t most) {
  const Product product{.rows = second.output_pixels(),
                        .columns = second.out_channels,
                        .depth = packed_depth(second),
                        .rows_are_adjacent = second.result.strides[1] != 1,
                        .left_loads = 2 * first.taps()};
  Dispatch dispatch("separable");
  dispatch.set_window(first.batch, first.rows, first.columns)
      .set("channels", first.out_channels)
      .set("first_activation", first.epilogue.activation.kind)
      .set("first_activation_alpha", first.epilogue.activation.alpha)
      .set("first_activation_beta", first.epilogue.activation.beta)
      .bind_images("source", first.source)
      .bind_by_axes("first_weights", depthwise_weights(first, target.dtype, target))
      .bind_by_axes("first_bias", Operand::of(target.constants.request(first.bias), DType::f32))
      .bind_by_axes("weights", product_weights(second, target));
  second.set_epilogue(dispatch, target);

  Variants variants;
  for (const VariantOf<Tiling>& tiling : tilings_for(product, target, most))
    variants.push_back(
        {"separable " + tiling.name, {tiled(dispatch, product, tiling.launch, target)}});
  return variants;
}

}  // namespace

Variants separable_variants(Layer first, Layer second, Target& target) {
  const std::size_t most = target.most_variants;
  const Variants joined = in_one_kernel(first, second, target, most / 2);

  Scratch scratch;
  first.result = second.source = scratch.take_images(
      target.dtype, {first.batch, first.out_channels, first.rows.output, first.columns.output});
  const Variant depthwise = depthwise_variants(first, target).front();
  Variants variants =
      conv_variants(second, product_weights(second, target), target, most - joined.size());
  for (Variant& variant : variants) {
    variant = {"depthwise, then " + variant.name,
               {depthwise.launch.front(), variant.launch.front()},
               scratch.bytes()};
  }
  variants.insert(variants.end(), joined.begin(), joined.end());
  return variants;
}

}  // namespace tercel::vulkan
