#include "cuda/kernels/first_conv.h"

#include <algorithm>

#include "base/text.h"
#include "cuda/kernels/hopper/conv.h"
#include "cuda/kernels/hopper/stem.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/packed_layer.h"
#include "ops/pool.h"

namespace tercel::cuda {
namespace {

/// In the order that first_conv.h gives, for whole tiles of columns.
Tensor pack_weights(const ConvProblem& problem, int steps, Index columns) {
  const Index group = first_conv_group(narrow(problem.out_channels));
  const std::vector<float> plain = problem.weights.to_vector<float>();
  Tensor packed({DType::f32, {columns / 16, steps, warp_size, 8}});
  for (Index index = 0; index < packed.size(); ++index) {
    const Index input = index % 4;
    const Index lane = index / 8 % warp_size;
    const Index tap = index / 8 / warp_size % steps * 4 + lane % 4;
    const Index column = index / 8 / warp_size / steps * 16 + index % 8 / 4 * 8 + lane / 4;
    const Index channel =
        column / group * group + channel_of_column(narrow(column % group), narrow(group));
    if (input >= problem.in_channels || tap >= problem.taps() || channel >= problem.out_channels)
      continue;
    packed.mutable_values<float>()[index] =
        plain[(channel * problem.in_channels + input) * problem.taps() + tap];
  }
  return packed;
}

/// In the order that hopper/stem.h gives.
Tensor pack_stem(const ConvProblem& problem, Index columns) {
  const std::vector<float> plain = problem.weights.to_vector<float>();
  Tensor packed({DType::f32, {columns / 16, hopper::stem_steps, warp_size, 8}});
  for (Index index = 0; index < packed.size(); ++index) {
    const Index lane = index / 8 % warp_size;
    const Index step = index / 8 / warp_size % hopper::stem_steps;
    const Index sixteen = index / 8 / warp_size / hopper::stem_steps;
    const Index channel = sixteen * 16 + lane / 4 * 2 + index / 2 % 2;
    const Index depth = index % 8 / 4 * 8 + lane % 4 * 2 + index % 2;
    const Index input = depth % 4;
    const Index y = step / 2;
    const Index x = step % 2 * 4 + depth / 4 - problem.columns.pad_begin % 2;
    if (input >= problem.in_channels || channel >= problem.out_channels ||
        y >= problem.rows.kernel || x < 0 || x >= problem.columns.kernel)
      continue;
    packed.mutable_values<float>()[index] =
        plain[(channel * problem.in_channels + input) * problem.taps() +
              y * problem.columns.kernel + x];
  }
  return packed;
}

bool lies_in_quads(const View& view) {
  const auto is_aligned = [&](Index axis) {
    return view.shape[axis] == 1 || view.strides[axis] % 4 == 0;
  };
  return view.dtype != DType::f16 && view.strides[3] == 1 && view.shape[3] % 4 == 0 &&
         view.offset % 4 == 0 && is_aligned(0) && is_aligned(1) && is_aligned(2);
}

FirstConvArguments describe(const View& input, Chain chain, const QuantizedProblem& problem) {
  const Value& output = *chain.back()->output();
  FirstConvArguments arguments{.input = images_of(input),
                               .input_in_quads = lies_in_quads(input),
                               .in_channels = narrow(problem.in_channels),
                               .rows = sliding(problem.rows),
                               .columns = sliding(problem.columns),
                               .steps = first_conv_steps(narrow(problem.taps())),
                               .activation = problem.epilogue.activation,
                               .grids = problem.grids,
                               .output = pixels_of(*chain.back(), &output),
                               .out_channels = narrow(problem.out_channels),
                               .height = narrow(output.shape()[2]),
                               .width = narrow(output.shape()[3])};
  if (const auto* pool = chain.back()->as<Pool>()) {
    const std::vector<WindowAxis> axes = pool->window.resolve(chain.front()->output()->shape());
    arguments.pool = narrow(axes[0].kernel);
    arguments.pool_pad_y = narrow(axes[0].pad_begin);
    arguments.pool_pad_x = narrow(axes[1].pad_begin);
  }
  return arguments;
}

/// The inputs along one axis that `outputs` neighbouring outputs read.
int span(const Sliding& axis, int outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel.value() - 1) * axis.dilation + 1;
}

struct Block {
  int strips_down;
  int strips_across;
  int turns;
};

constexpr Block blocks[] = {{4, 1, 1}, {2, 2, 1}, {8, 1, 1}, {2, 2, 2}, {4, 1, 2},
                            {4, 2, 2}, {1, 4, 4}, {2, 2, 4}, {4, 1, 4}, {2, 4, 4},
                            {1, 4, 7}, {2, 2, 7}, {1, 4, 14}};

FirstConvArguments with_block(FirstConvArguments arguments, const Block& block) {
  const int turns = block.strips_down * block.turns;
  const int strip_stride = arguments.outputs_across() * (arguments.pool == 0 ? 1 : 2);
  arguments.strips_down = block.strips_down;
  arguments.strips_across = Divisor(block.strips_across);
  arguments.turns = block.turns;
  arguments.down = Divisor(ceil_div(arguments.height, turns * arguments.outputs_down()));
  arguments.across =
      Divisor(ceil_div(arguments.width, block.strips_across * arguments.outputs_across()));
  arguments.box_height = span(arguments.rows, 2 * turns + (arguments.pool == 3 ? 1 : 0));
  // The box starts up to three pixels early, at a whole quad.
  const int box_width =
      3 + span(arguments.columns, (block.strips_across - 1) * strip_stride + strip_width);
  arguments.box_quads = Divisor(ceil_div(box_width, 4));
  return arguments;
}

/// What the variants of either kernel share.
struct FirstLayer {
  const Value* input;
  const Value* output;
  Index batch;
  FirstConvArguments arguments;
  Constant bias;

  Variant variant(std::string name, Entry<FirstConvArguments> entry, const Constant& weights,
                  const FirstConvArguments& planned, const Geometry& geometry) const {
    return {std::move(name),
            [=, input = input, output = output, bias = bias](const Launcher& launcher) {
              FirstConvArguments bound = planned;
              bound.input.data = launcher.address(input);
              bound.output.data = launcher.address(output);
              bound.weights = weights->data;
              bound.bias = reinterpret_cast<const float*>(bias->data);
              launcher.launch(entry, geometry, bound);
            }};
  }

  dim3 grid(const FirstConvArguments& planned, int columns) const {
    return dim3(batch * planned.down.value() * planned.across.value(),
                ceil_div(planned.out_channels, columns));
  }
};

void add_strips(Variants& variants, const FirstLayer& layer, const ConvProblem& problem,
                Target& target) {
  const int channels = layer.arguments.out_channels;
  const Constant weights =
      request_halves(pack_weights(problem, layer.arguments.steps, round_up(channels, 64)), target);
  for (const int columns : {16, 32, 64}) {
    if (first_conv_group(columns) != first_conv_group(channels)) continue;
    if (columns == 64 && channels <= 32) continue;
    for (const Block& block : blocks) {
      const FirstConvArguments planned = with_block(layer.arguments, block);
      const Geometry geometry{
          layer.grid(planned, columns), block.strips_down * block.strips_across * warp_size,
          planned.box_bytes() + planned.weight_bytes(columns) + first_conv_max_taps * 4};
      if (geometry.shared_bytes > target.gpu.block_shared_bytes) continue;
      variants.push_back(
          layer.variant(text("first layer {}x{} strips, {} turns, {} columns", block.strips_down,
                             block.strips_across, block.turns, columns),
                        first_conv(columns, planned.steps), weights, planned, geometry));
    }
  }
}

bool suits_stem(const FirstConvArguments& layer) {
  const Sliding& rows = layer.rows;
  const Sliding& columns = layer.columns;
  return layer.pool != 0 && layer.steps > held_steps && layer.out_channels % 2 == 0 &&
         columns.stride == 2 && columns.dilation == 1 && rows.dilation == 1 &&
         rows.kernel.value() <= hopper::stem_rows &&
         columns.pad % 2 + columns.kernel.value() <= hopper::stem_taps;
}

void add_stems(Variants& variants, const FirstLayer& layer, const ConvProblem& problem,
               Target& target) {
  const Constant weights =
      request_halves(pack_stem(problem, round_up(problem.out_channels, 64)), target);
  FirstConvArguments planned = layer.arguments;
  planned.across = Divisor(ceil_div(planned.width, hopper::stem_outputs(planned.pool)));
  // The first tap lies up to two pixels into the box.
  planned.box_quads = Divisor(ceil_div(2 * hopper::stem_pixels + hopper::stem_taps, 4));
  for (const int turns : {1, 2, 3, 4, 5, 7, 8, 10}) {
    planned.turns = turns;
    planned.down = Divisor(ceil_div(planned.height, turns));
    planned.box_height = span(planned.rows, 2 * turns + planned.pool - 2);
    variants.push_back(
        layer.variant(text("wgmma stem, {} turns", turns), hopper::stem(), weights, planned,
                      {layer.grid(planned, 64), hopper::warpgroup_size, planned.box_bytes()}));
  }
}

}  // namespace

bool is_first_layer(const QuantizedProblem& problem, const Target& target) {
  // These keep the smallest box within shared memory.
  const auto is_compact = [](const WindowAxis& axis) {
    return axis.stride <= 4 && (axis.kernel - 1) * axis.dilation < 16;
  };
  const bool reads_an_image = problem.in_channels <= first_conv_channels && problem.groups == 1 &&
                              problem.rows.input * problem.columns.input > 1;
  return target.dtype == DType::f16 &&
         problem.grids.input.has_bytes() == problem.grids.output.has_bytes() && reads_an_image &&
         problem.taps() <= first_conv_max_taps && problem.epilogue.residual == Residual::none &&
         is_compact(problem.rows) && is_compact(problem.columns);
}

Variants first_conv_variants(const Value* picture, Chain chain, const QuantizedProblem& problem,
                             Target& target) {
  const FirstLayer layer{picture, chain.back()->output(), problem.batch,
                         describe(*picture->view, chain, problem),
                         target.constants.request(problem.bias)};
  Variants variants;
  if (target.use_hopper && suits_stem(layer.arguments)) {
    add_stems(variants, layer, problem.in_floats(), target);
  } else {
    add_strips(variants, layer, problem.in_floats(), target);
  }
  return variants;
}

}  // namespace tercel::cuda
