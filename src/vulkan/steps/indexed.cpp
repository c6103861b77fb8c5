#include "ops/indexed.h"

#include "ops/roi_align.h"
#include "vulkan/steps/steps.h"

namespace tercel::vulkan {
namespace {

Variants region_variants(const Node& node) {
  const auto channels_last = [](const Value* value) {
    const Operand operand = Operand::of(value);
    return operand.with(operand.transposed({0, 2, 3, 1}));
  };
  const RegionRule& rule = node.as<RoiAlign>()->rule;
  const Shape& images = node.input(0)->shape();
  const Shape& bins = node.output()->shape();
  Dispatch dispatch("regions");
  dispatch.covering(bins[0] * bins[2] * bins[3] * ceil_div(images[1], run_length))
      .set("region_count", bins[0])
      .set("bins_down", bins[2])
      .set("bins_across", bins[3])
      .set("image_count", images[0])
      .set("channels", images[1])
      .set("height", images[2])
      .set("width", images[3])
      .set("scale", rule.scale)
      .set("half_pixel", rule.half_pixel)
      .set("sampling_ratio", rule.sampling_ratio)
      .bind_by_axes("result", channels_last(node.output()))
      .bind_by_axes("source", channels_last(node.input(0)))
      .bind_by_axes("regions", Operand::of(node.input(1)))
      .bind_by_axes("numbers", Operand::of(node.input(2)))
      .bind("faults", Operand::faults());
  constexpr int usual_samples = 4;
  dispatch.work *= std::max(rule.sampling_ratio * rule.sampling_ratio, usual_samples);
  return {{.name = "regions", .launch = {dispatch}, .checks_data = true}};
}

}  // namespace

Variants gather_variants(const Node& node) {
  const Operand result = Operand::of(node.output());
  const Operand source = Operand::of(node.input(0));
  const Operand indices = Operand::of(node.input(1));
  const auto [starts, length, stride] = node.as<Gather>()->source(source, result.shape);
  const Loops loops({result, starts, indices.broadcast_to(result.shape)});
  Dispatch dispatch("gather");
  dispatch.covering(loops.walk().count)
      .set_walk(loops.walk())
      .set("axis_size", length)
      .set("axis_stride", stride)
      .bind("result", result, loops.elements(0, *node.output()))
      .bind("source", source, loops.elements(1, *node.input(0)))
      .bind("indices", indices, loops.elements(2, *node.input(1)))
      .bind("faults", Operand::faults());
  return {{.name = "gather", .launch = {dispatch}, .checks_data = true}};
}

Variants scatter_variants(const Node& node, const Target& target) {
  const Scatter& op = *node.as<Scatter>();
  const LineWalk lines({node.output(), node.input(0), node.input(1), node.input(2)}, op.axis);
  const Index count = lines.walk().count;
  const Index length = node.output()->shape()[op.axis];
  const Index updates = node.input(2)->shape()[op.axis];
  // Each segment reads all of its line's indices, so there are only as many as fill the GPU.
  const Index segment = ceil_div(length, ceil_div(filling_threads(target), count));
  Dispatch dispatch("scatter");
  dispatch.covering(count * ceil_div(length, segment))
      .set_walk(lines.walk())
      .set("line_length", length)
      .set("segment", segment)
      .set("update_count", updates)
      .bind("result", Operand::of(node.output()), lines.strided(0))
      .bind("source", Operand::of(node.input(0)), lines.strided(1))
      .bind("indices", Operand::of(node.input(1)), lines.strided(2))
      .bind("updates", Operand::of(node.input(2)), lines.strided(3))
      .bind("faults", Operand::faults());
  if (op.reduction) dispatch.set("reduction", *op.reduction);
  dispatch.work *= static_cast<double>(ceil_div(segment + updates, run_length));
  return {{.name = "scatter", .launch = {dispatch}, .checks_data = true}};
}

Variants sample_variants(const Node& node) {
  if (node.as<RoiAlign>()) return region_variants(node);
  const Shape& images = node.input(0)->shape();
  const Shape& points = node.input(1)->shape();
  Dispatch dispatch("sample");
  dispatch.covering(points[0] * points[1] * ceil_div(images[3], run_length))
      .set("images", points[0])
      .set("sums", points[1])
      .set("samples", points[2])
      .set("height", images[1])
      .set("width", images[2])
      .set("channels", images[3])
      .bind_by_axes("result", Operand::of(node.output()))
      .bind_by_axes("source", Operand::of(node.input(0)))
      .bind_by_axes("points", Operand::of(node.input(1)));
  if (node.input(2) != nullptr) dispatch.bind_by_axes("weights", Operand::of(node.input(2)));
  dispatch.work *= static_cast<double>(points[2]);
  return {{"sample", {dispatch}}};
}

}  // namespace tercel::vulkan
