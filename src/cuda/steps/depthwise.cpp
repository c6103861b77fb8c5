#include "cuda/kernels/depthwise.h"

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/packed_layer.h"
#include "cuda/steps/planes.h"
#include "ops/conv.h"

namespace tercel::cuda {
namespace {

Tensor pack_weights(const ConvProblem& problem, float input_scale) {
  const Index stride = round_up(problem.out_channels, depthwise_channels);
  const std::vector<float> plain = problem.weights.to_vector<float>();
  Tensor packed({DType::f32, {problem.taps() + 1, stride}});
  const std::span values = packed.mutable_values<float>();
  for (Index channel = 0; channel < problem.out_channels; ++channel) {
    for (Index tap = 0; tap < problem.taps(); ++tap) {
      values[tap * stride + channel] = plain[channel * problem.taps() + tap] * input_scale;
    }
    values[problem.taps() * stride + channel] = problem.bias.values<float>()[channel];
  }
  return packed;
}

bool suits(const DepthwiseTile& tile, const WindowAxis& axis) {
  return axis.kernel == tile.kernel && axis.stride == tile.stride && axis.dilation == 1;
}

}  // namespace

Variants depthwise_variants(const Node& node, const QuantizedProblem& problem, Target& target) {
  const Grid& input_grid = problem.grids.input;
  const Element element = element_of(node.output()->view->dtype);
  DepthwiseArguments planned{.rows = sliding(problem.rows),
                             .columns = sliding(problem.columns),
                             .channels = narrow(problem.out_channels),
                             .vectors = Divisor(ceil_div(problem.out_channels, depthwise_channels)),
                             .epilogue = problem.epilogue,
                             .grids = problem.grids,
                             .input = pixels_of(node, node.input(data_input)),
                             .residual = pixels_of(node, node.input(residual_input)),
                             .output = pixels_of(node, node.output())};
  const Constant weights = target.constants.request(
      pack_weights(problem.in_floats(), input_grid.has_bytes() ? input_grid.scale : 1));

  const auto variant = [&](int index, int team_shift) {
    planned.team_shift = team_shift;
    const DepthwiseTile& tile = depthwise_tiles[index];
    planned.down = Divisor(ceil_div(problem.rows.output, tile.height));
    planned.across = Divisor(ceil_div(problem.columns.output, tile.width));
    planned.threads = narrow(problem.batch * planned.down.value() * planned.across.value() *
                             planned.vectors.value());
    const auto entry = depthwise_conv(index, element);
    return Variant{text("depthwise {}x{}{}", tile.height, tile.width,
                        tile.kernel == 0 ? text(", teams of {}", 1 << team_shift) : ""),
                   [&node, planned, weights, entry](const Launcher& launcher) {
                     DepthwiseArguments arguments = planned;
                     arguments.weights = reinterpret_cast<const float*>(weights->data);
                     arguments.input.data = launcher.address(node.input(data_input));
                     arguments.residual.data = launcher.address(node.input(residual_input));
                     arguments.output.data = launcher.address(node.output());
                     arguments.backwards = launcher.backwards;
                     launcher.launch(
                         entry,
                         Geometry::covering(Index{arguments.threads} << arguments.team_shift,
                                            depthwise_threads),
                         arguments);
                   }};
  };

  Variants variants;
  for (int index = 2; index < depthwise_tile_count(element); ++index) {
    const DepthwiseTile& tile = depthwise_tiles[index];
    if (suits(tile, problem.rows) && suits(tile, problem.columns))
      variants.push_back(variant(index, 0));
  }
  if (!variants.empty() && problem.taps() < 49) return variants;

  const bool slides = problem.columns.stride == 1 && problem.columns.dilation == 1;
  const Index threads = problem.output_pixels() * planned.vectors.value();
  for (const int shift : {0, 2, 3, 5}) {
    if (shift > 0 && threads << shift > Index{target.gpu.multiprocessors} * 8192) break;
    if (shift == 0 || 2 << shift <= problem.taps()) variants.push_back(variant(0, shift));
    if (slides && 1 << shift < 2 * problem.rows.kernel) variants.push_back(variant(1, shift));
  }
  add_by_planes(variants, node, PlaneFold::weighted_sum,
                {.rows = planned.rows,
                 .columns = planned.columns,
                 .weight_stride = planned.vectors.value() * depthwise_channels,
                 .epilogue = problem.epilogue},
                weights);
  return variants;
}

}  // namespace tercel::cuda
