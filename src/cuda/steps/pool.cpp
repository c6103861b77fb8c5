#include "ops/pool.h"

#include <algorithm>

#include "cuda/kernels/pool.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"
#include "ops/resample.h"

namespace tercel::cuda {
namespace {

/// The fields that pools and resampling have in common.
template <class Arguments>
void describe_pixels(Arguments& arguments, const Node& node) {
  const Value& output = *node.output();
  const DType dtype = output.view->dtype;
  const Index channels = output.shape()[1];
  arguments.channels = narrow(channels);
  arguments.vectors = Divisor(ceil_div(channels * size_of(dtype), 16));
  arguments.threads = narrow(output.size() / channels * arguments.vectors.value());
  arguments.input = pixels_of(node, node.input(0));
  arguments.output = pixels_of(node, &output);
}

template <class Arguments>
Arguments bound(Arguments arguments, const Node& node, const Launcher& launcher) {
  arguments.input.data = launcher.address(node.input(0));
  arguments.output.data = launcher.address(node.output());
  arguments.backwards = launcher.backwards;
  return arguments;
}

}  // namespace

Variants pool_variants(const Node& node, const Target& target) {
  const Pool& op = *node.as<Pool>();
  const std::vector<WindowAxis> axes = op.window.resolve(node.input(0)->shape());
  const WindowAxis& rows = axes[0];
  const WindowAxis& columns = axes[1];
  PoolArguments arguments{.rows = sliding(rows),
                          .columns = sliding(columns),
                          .bottom_pad = narrow(rows.pad_end),
                          .right_pad = narrow(columns.pad_end),
                          .pads_are_zeros = op.pads_are_zeros};
  describe_pixels(arguments, node);
  const auto variant = [&](const char* name, Entry<PoolArguments> entry, Geometry geometry) {
    return Variant{name, [&node, arguments, entry, geometry](const Launcher& launcher) {
                     launcher.launch(entry, geometry, bound(arguments, node, launcher));
                   }};
  };

  const bool is_max = op.kind == PoolKind::max;
  const Element element = element_of(node.output()->view->dtype);
  Variants variants = {variant("pool", is_max ? max_pool(element) : average_pool(element),
                               Geometry::covering(arguments.threads, pool_threads))};
  const Index plane_bytes = rows.input * (columns.input + columns.output) * 16;
  if (is_max && element != Element::f32 && !op.pads_are_zeros && tap_count(axes) > 9 &&
      rows.dilation * columns.dilation == 1 && plane_bytes <= target.gpu.block_shared_bytes) {
    const dim3 grid(node.input(0)->shape()[0] * arguments.vectors.value());
    variants.push_back(variant("pool by plane", max_pool_by_plane(element),
                               {grid, plane_pool_threads, narrow(plane_bytes)}));
  }
  return variants;
}

Variants resample_variants(const Node& node, Target& target) {
  const Resample& op = *node.as<Resample>();
  std::vector<ResampleTap> taps = op.rows;
  taps.insert(taps.end(), op.columns.begin(), op.columns.end());
  Tensor table({DType::u8, {std::ssize(std::as_bytes(std::span(taps)))}});
  std::ranges::copy(std::as_bytes(std::span(taps)), table.mutable_bytes().begin());

  const Shape& input = node.input(0)->shape();
  ResampleArguments planned{.input_height = narrow(input[2]),
                            .input_width = narrow(input[3]),
                            .height = Divisor(std::ssize(op.rows)),
                            .width = Divisor(std::ssize(op.columns))};
  describe_pixels(planned, node);
  return {{"resample", [&node, planned, entry = resample(element_of(node.output()->view->dtype)),
                        constant = target.constants.request(table)](const Launcher& launcher) {
             ResampleArguments arguments = bound(planned, node, launcher);
             arguments.taps = reinterpret_cast<const ResampleTap*>(constant->data);
             launcher.launch(entry, Geometry::covering(arguments.threads, pool_threads), arguments);
           }}};
}

}  // namespace tercel::cuda
