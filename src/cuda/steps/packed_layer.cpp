#include "cuda/steps/packed_layer.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "cuda/kernels/pack_weights.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/edges.h"
#include "ops/conv.h"

namespace tercel::cuda {
namespace {

/// The fewest groups that fill a group of columns, or failing that start on aligned channels.
Index groups_in_bundle(const ConvProblem& problem, Index columns) {
  const Index inputs = problem.in_channels / problem.groups;
  const Index outputs = problem.out_channels / problem.groups;
  const Index vector = columns / 4;
  Index aligned = problem.groups;
  for (Index count = std::min(problem.groups, columns); count > 0; --count) {
    if (count * inputs % 8 == 0 && count * outputs % vector == 0 && count * outputs >= 3 * vector)
      aligned = count;
  }
  for (Index count = aligned; count <= problem.groups && count * outputs <= 3 * columns;
       count += aligned) {
    if (count * outputs % columns == 0) return count;
  }
  return aligned;
}

Packing packing(std::string name, Entry<PackArguments> entry, const PackArguments& planned) {
  const int scales = entry == pack_parts_of_floats() ? planned.layout.columns() : 0;
  return {std::move(name), planned.count * size_of(DType::f16) + scales * size_of(DType::f32),
          [=](const Launcher& launcher, void* from, void* to, int* overflowed) {
            PackArguments arguments = planned;
            arguments.from = from;
            arguments.to = to;
            arguments.overflowed = overflowed;
            if (scales > 0) {
              launcher.launch(find_column_scales(),
                              Geometry::covering(Index{scales} * warp_size, 256), arguments);
            }
            launcher.launch(entry, Geometry::covering(planned.count, 256), arguments);
          }};
}

Constant request_weights(const ConvProblem& problem, const WeightLayout& layout, Element input,
                         Target& target) {
  const Tensor& given = problem.weights;
  const bool on_bytes = input == Element::u8;
  const Tensor weights =
      on_bytes || is_kernel_float(given.dtype()) ? given : given.cast(DType::f32);
  const Index count = layout.blocks() * layout.block_bytes() / 2;
  if (count > std::numeric_limits<int>::max()) {
    fail(ErrorKind::unsupported, "weights of {} are too many for the GPU; use --device cpu",
         to_string(weights.shape()));
  }
  const PackArguments planned{
      .element = on_bytes ? Element::u8 : element_of(weights.dtype()),
      .plain = {narrow(problem.out_channels), narrow(problem.out_channels / problem.groups),
                narrow(problem.in_channels / problem.groups), narrow(problem.taps())},
      .layout = layout,
      .count = narrow(count),
      .stored_inputs = narrow(weights.shape()[1])};
  std::string name = text("{} in {} groups", to_string(weights.type()), problem.groups);
  const auto entry = on_bytes                ? pack_pairs_of_bytes()
                     : input == Element::f16 ? pack_for_tensor_cores()
                                             : pack_parts_of_floats();
  return target.constants.request(weights, packing(std::move(name), entry, planned));
}

/// Spreads rows that have an element for each channel over the layout's columns.
template <class T>
Tensor by_column(const std::vector<T>& rows, Index channels, const WeightLayout& layout,
                 Element input) {
  Tensor padded({dtype_of<T>(), {std::ssize(rows) / channels, layout.columns()}});
  for (Index i = 0; i < std::ssize(rows); ++i) {
    const Index channel = i % channels;
    const Index column =
        channel / layout.bundle_outputs * layout.bundle_columns + channel % layout.bundle_outputs;
    const Index place =
        input == Element::u8 ? table_place(narrow(column), layout.group_columns) : column;
    padded.mutable_values<T>()[i / channels * layout.columns() + place] = rows[i];
  }
  return padded;
}

/// Has an epilogue that only scales and clips count in the output's steps from its start, which
/// saves it a multiplication of each element.
void fold_output_grid(Layer& layer, QuantizedProblem::Calibration& calibration) {
  const Grid grid = layer.grids.output;
  Unary& activation = layer.epilogue.activation;
  const bool clips = activation.kind == UnaryKind::clip;
  if (!grid.has_bytes() || (!clips && activation.kind != UnaryKind::identity)) return;
  const auto in_steps = [&](float x) { return x / grid.scale + static_cast<float>(grid.zero); };
  for (float& scale : calibration.scales) scale /= grid.scale;
  for (float& shift : calibration.shifts) shift = in_steps(shift);
  if (clips) activation = {UnaryKind::clip, in_steps(activation.alpha), in_steps(activation.beta)};
  layer.grids.residual.scale /= grid.scale;
  layer.grids.output = {};
}

}  // namespace

LayerOutput describe_output(const Value& value, bool is_conv, Element input, int group_columns) {
  const View& view = value.view.value();
  Layout layout = is_conv ? view.transposed({0, 2, 3, 1}) : Layout(view);
  const Index channels = layout.shape.back();
  const std::optional<Layout> matrix = layout.reshaped({value.size() / channels, channels});
  if (matrix) layout = *matrix;
  while (layout.rank() < 4) {
    layout.shape.insert(layout.shape.begin(), 1);
    layout.strides.insert(layout.strides.begin(), 0);
  }

  LayerOutput output{.images = images_of(view.with(layout.transposed({0, 3, 1, 2}))),
                     .height = Divisor(layout.shape[1]),
                     .width = Divisor(layout.shape[2]),
                     .channels = narrow(channels),
                     .evenly_spaced = matrix.has_value()};
  const Index vector = 16 / size_of(view.dtype);
  output.in_vectors = layout.strides[3] == 1 && layout.offset % vector == 0;
  for (const Index axis : {0, 1, 2}) {
    if (layout.shape[axis] > 1 && layout.strides[axis] % vector != 0) output.in_vectors = false;
  }
  output.is_plain =
      output.in_vectors && output.images.element == input && channels % (group_columns / 4) == 0;
  return output;
}

Constant request_halves(const Tensor& weights, Target& target) {
  const PackArguments planned{.count = narrow(weights.size())};
  return target.constants.request(weights, packing("halves", narrow_weights(), planned));
}

Element input_element(const QuantizedProblem& problem, const Target& target) {
  return problem.grids.input.has_bytes() ? Element::u8 : element_of(target.dtype);
}

ConvProblem in_halves(const ConvProblem& problem, Element input) {
  ConvProblem result = problem;
  result.in_channels = ceil_div(problem.in_channels * bytes_of(input), 2);
  return result;
}

WeightLayout weight_layout(const ConvProblem& layer, Element input) {
  const ConvProblem problem = in_halves(layer, input);
  const Index groups = groups_in_bundle(problem, input == Element::u8 ? 64 : column_group);
  const Index inputs = problem.in_channels / problem.groups * groups;
  const Index outputs = problem.out_channels / problem.groups * groups;
  const int columns = input == Element::u8 ? byte_column_group(narrow(outputs)) : column_group;
  const auto with_chunks_of = [&](int shift) {
    return WeightLayout{.chunk_shift = shift,
                        .chunks = narrow(ceil_div(inputs, 1 << shift)),
                        .chunk_blocks = Divisor(ceil_div(problem.taps() << shift, block_depth)),
                        .group_columns = input == Element::f32 ? float_column_group : columns,
                        .bundles = narrow(ceil_div(problem.groups, groups)),
                        .bundle_inputs = narrow(inputs),
                        .bundle_outputs = narrow(outputs),
                        .bundle_columns = narrow(round_up(outputs, columns))};
  };
  return std::ranges::min({with_chunks_of(6), with_chunks_of(5), with_chunks_of(4)}, {},
                          &WeightLayout::blocks);
}

PackedLayer::PackedLayer(Chain chain, const QuantizedProblem& of, Target& target)
    : node(*chain.front()),
      pool(chain.size() > 1 ? chain[1] : nullptr),
      output(*chain.back()->output()),
      element(input_element(of, target)),
      problem(in_halves(of, element)) {
  layer.rows = sliding(problem.rows);
  layer.columns = sliding(problem.columns);
  layer.pixels = narrow(problem.output_pixels());
  layer.taps = narrow(problem.taps());
  layer.in_channels = narrow(problem.in_channels);
  layer.layout = weight_layout(of, element);
  layer.epilogue = problem.epilogue;
  layer.residual = pixels_of(node, node.input(residual_input));
  layer.output =
      describe_output(output, node.as<Linear>() == nullptr, element, layer.layout.group_columns);
  weights = request_weights(problem, layer.layout, element, target);
  layer.rounds_floats = target.rounds_floats;
  layer.grids = of.grids;
  const auto request_by_column = [&](const auto& rows) {
    return target.constants.request(by_column(rows, problem.out_channels, layer.layout, element));
  };
  if (element != Element::u8) {
    bias = request_by_column(problem.bias.to_vector<float>());
    return;
  }
  QuantizedProblem::Calibration calibration = of.calibration();
  fold_output_grid(layer, calibration);
  bias = request_by_column(calibration.shifts);
  scales = request_by_column(calibration.scales);
  layer.edges = {nullptr, margins_of(problem.rows), margins_of(problem.columns)};
  if (of.grids.input.zero != 0 && layer.edges.rows.kinds * layer.edges.columns.kinds > 1) {
    edge_corrections = request_by_column(sums_over_padding(of));
  }
}

const char* PackedLayer::name_prefix() const {
  if (element == Element::f32) return layer.rounds_floats ? "tf32 " : "fp32 ";
  return element == Element::u8 ? "int8 " : "";
}

bool PackedLayer::suits(Element input, int warp_columns) const {
  return input == element &&
         (input != Element::u8 || byte_column_group(warp_columns) == layer.layout.group_columns);
}

Pixels PackedLayer::input(const Launcher& launcher) const {
  const Value* value = node.input(data_input);
  return {launcher.address(value),
          narrow(Index{pixels_of(node, value).stride} * bytes_of(element) / 2)};
}

Layer PackedLayer::bound(const Launcher& launcher, int tile_columns) const {
  Layer result = layer;
  result.weights = weights->data;
  result.bias = reinterpret_cast<const float*>(bias->data);
  if (scales) result.scales = reinterpret_cast<const float*>(scales->data);
  if (element == Element::f32) {
    result.scales = reinterpret_cast<const float*>(weights->data + layer.layout.blocks() *
                                                                       layer.layout.block_bytes());
  }
  if (edge_corrections) result.edges.sums = reinterpret_cast<const int*>(edge_corrections->data);
  result.bundle_tiles = Divisor(ceil_div(layer.layout.bundle_columns, tile_columns));
  result.residual.data = launcher.address(node.input(residual_input));
  result.output.images.data = launcher.address(&output);
  result.backwards = launcher.backwards;
  return result;
}

int PackedLayer::column_tiles(int tile_columns) const {
  return layer.layout.bundles * ceil_div(layer.layout.bundle_columns, tile_columns);
}

}  // namespace tercel::cuda
