#include "ops/pool.h"

#include <algorithm>

#include "cuda/kernels/pool.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/planes.h"
#include "cuda/steps/steps.h"
#include "ops/resample.h"
#include "runtime/conv_problem.h"

namespace tercel::cuda {
namespace {

/// The fields that pools and resampling have in common.
template <class Arguments>
void describe_pixels(Arguments& arguments, const Node& node) {
  const Value& output = *node.output();
  const DType dtype = node.input(0)->view->dtype;
  const Index channels = output.shape()[1];
  arguments.channels = narrow(channels);
  arguments.vectors = Divisor(ceil_div(channels * size_of(dtype), 16));
  arguments.threads = narrow(output.size() / channels * arguments.vectors.value());
  arguments.input = pixels_of(node, node.input(0));
}

template <class Arguments>
Arguments bound(Arguments arguments, const Node& node, const Launcher& launcher) {
  arguments.input.data = launcher.address(node.input(0));
  arguments.output.data = launcher.address(node.output());
  arguments.backwards = launcher.backwards;
  return arguments;
}

/// Gives a large window a team of lanes, if there would be too few threads otherwise.
Geometry share_taps(PoolArguments& arguments, const Gpu& gpu) {
  const int taps = arguments.rows.kernel.value() * arguments.columns.kernel.value();
  int& shift = arguments.team_shift = 0;
  while (1 << shift < warp_size && taps >> shift > 9 &&
         Index{arguments.threads} << shift < Index{gpu.multiprocessors} * 512) {
    ++shift;
  }
  return Geometry::covering(Index{arguments.threads} << shift, pool_threads);
}

/// Along the rows, into the scratch space, and from there along the columns.
Variant pool_by_axes(const Node& node, const PoolArguments& whole, Entry<PoolArguments> entry,
                     const Gpu& gpu) {
  const auto unchanged = [](int size) { return Sliding{size, Divisor(size), Divisor(1), 1, 1, 0}; };
  PoolArguments across = whole;
  PoolArguments down = whole;
  across.rows = unchanged(whole.rows.input);
  down.columns = unchanged(whole.columns.output.value());
  across.threads = whole.threads / whole.rows.output.value() * whole.rows.input;
  across.output.stride = down.input.stride =
      narrow(whole.vectors.value() * 16 / size_of(node.output()->view->dtype));
  const Geometry first = share_taps(across, gpu);
  const Geometry second = share_taps(down, gpu);
  const auto launch = [=, &node](const Launcher& launcher) {
    PoolArguments from_input = bound(across, node, launcher);
    PoolArguments to_output = bound(down, node, launcher);
    from_input.output.data = to_output.input.data = launcher.scratch;
    launcher.launch(entry, first, from_input);
    launcher.launch(entry, second, to_output);
  };
  return {"pool by axes", launch, Index{across.threads} * 16};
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
  arguments.output = pixels_of(node, node.output());

  const bool is_max = op.kind == PoolKind::max;
  const Element element = element_of(node.output()->view->dtype);
  const auto entry = is_max ? max_pool(element) : average_pool(element);
  const auto variant = [&](const char* name, Entry<PoolArguments> kernel, Geometry geometry) {
    return Variant{name, [&node, arguments, kernel, geometry](const Launcher& launcher) {
                     launcher.launch(kernel, geometry, bound(arguments, node, launcher));
                   }};
  };
  const Geometry geometry = share_taps(arguments, target.gpu);
  Variants variants = {variant("pool", entry, geometry)};
  const Index image_bytes = rows.input * (columns.input + columns.output) * 16;
  if (is_max && element != Element::f32 && !op.pads_are_zeros && tap_count(axes) > 9 &&
      rows.dilation * columns.dilation == 1 && image_bytes <= target.gpu.block_shared_bytes) {
    const dim3 grid(node.input(0)->shape()[0] * arguments.vectors.value());
    variants.push_back(variant("pool by image", max_pool_by_image(element),
                               {grid, image_pool_threads, narrow(image_bytes)}));
  } else if (tap_count(axes) >= 49 && rows.kernel > 1 && columns.kernel > 1) {
    variants.push_back(pool_by_axes(node, arguments, entry, target.gpu));
  }
  add_by_planes(
      variants, node, is_max ? PlaneFold::max : PlaneFold::average,
      {.rows = arguments.rows, .columns = arguments.columns, .pads_are_zeros = op.pads_are_zeros});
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
  const View& output = *node.output()->view;
  const DType dtype = node.input(0)->view->dtype;
  planned.apart_in_vectors = has_aligned_runs(output.with(output.transposed({0, 2, 3, 1})));
  const bool lies_apart =
      output.dtype != dtype || !pixel_stride(output, 1) || !planned.apart_in_vectors;
  if (lies_apart) {
    planned.apart = images_of(output);
    planned.pixels = Divisor(node.output()->size() / planned.channels);
  } else {
    planned.output = pixels_of(node, node.output());
  }
  return {{"resample", [&node, planned, lies_apart, entry = resample(element_of(dtype)),
                        constant = target.constants.request(table)](const Launcher& launcher) {
             ResampleArguments arguments = bound(planned, node, launcher);
             if (lies_apart) arguments.apart.data = arguments.output.data;
             arguments.taps = reinterpret_cast<const ResampleTap*>(constant->data);
             launcher.launch(entry, Geometry::covering(arguments.threads, pool_threads), arguments);
           }}};
}

}  // namespace tercel::cuda
