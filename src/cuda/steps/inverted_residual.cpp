// When a depthwise layer should run in one kernel with the 1x1 layers around it, and in what ways.

#include "cuda/kernels/inverted_residual.h"

#include <algorithm>

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/packed_layer.h"
#include "ops/conv.h"

namespace tercel::cuda {
namespace {

struct ResidualLayers {
  std::optional<ConvProblem> expand;
  ConvProblem depthwise;
  ConvProblem project;

  /// Those that `chain` starts with, if the kernel can run them.
  static std::optional<ResidualLayers> of(Chain chain) {
    const auto layer = [&](std::size_t i) -> std::optional<ConvProblem> {
      auto problem =
          i < chain.size() && chain[i]->as<Conv>() ? ConvProblem::of(*chain[i]) : std::nullopt;
      return problem && suits_epilogue(problem->epilogue.activation.kind) ? problem : std::nullopt;
    };
    const auto mixes = [](const std::optional<ConvProblem>& problem) {
      return problem && problem->groups == 1 && problem->is_one_by_one();
    };
    const auto expand = mixes(layer(0)) ? layer(0) : std::nullopt;
    const auto depthwise = layer(expand ? 1 : 0);
    const auto project = layer(expand ? 2 : 1);
    if (!depthwise || !depthwise->is_depthwise() || !mixes(project) ||
        depthwise->epilogue.residual != Residual::none ||
        (expand && expand->epilogue.residual != Residual::none)) {
      return std::nullopt;
    }
    const auto is_compact = [](const WindowAxis& axis) {
      return axis.stride <= 2 && (axis.kernel - 1) * axis.dilation <= residual_tile_width;
    };
    if (depthwise->taps() > 2 * max_tap_pairs || !is_compact(depthwise->rows) ||
        !is_compact(depthwise->columns)) {
      return std::nullopt;
    }
    return ResidualLayers{expand, *depthwise, *project};
  }

  std::size_t length() const { return expand ? 3 : 2; }
  Index in_channels() const { return (expand ? *expand : depthwise).in_channels; }
  Index columns() const { return round_up(project.out_channels, column_group); }
  int chunks() const { return narrow(ceil_div(depthwise.out_channels, chunk_channels)); }
  int expanding_steps() const { return expand ? narrow(ceil_div(in_channels(), 16)) : 0; }
  int tap_pairs() const { return narrow(ceil_div(depthwise.taps(), 2)); }
};

/// A matrix that has zeros past its edges.
struct PaddedMatrix {
  explicit PaddedMatrix(const Tensor& tensor)
      : values(tensor.to_vector<float>()), rows(tensor.shape()[0]), width(tensor.size() / rows) {}

  float at(Index row, Index column) const {
    return row < rows && column < width ? values[row * width + column] : 0;
  }

  std::vector<float> values;
  Index rows;
  Index width;
};

/// `weight(column, depth)` gives each of 16 x 16.
void append_fragment(std::vector<float>& to, const auto& weight) {
  for (int i = 0; i < fragment_bytes / 2; ++i) {
    const int lane = i / 8;
    to.push_back(weight(i % 8 / 4 * 8 + lane / 4, i % 4 / 2 * 8 + lane % 4 * 2 + i % 2));
  }
}

Tensor pack_chunks(const ResidualLayers& layers) {
  const PaddedMatrix expand((layers.expand ? *layers.expand : layers.depthwise).weights);
  const PaddedMatrix depthwise(layers.depthwise.weights);
  const PaddedMatrix project(layers.project.weights);
  std::vector<float> packed;
  for (Index first = 0; first < layers.depthwise.out_channels; first += chunk_channels) {
    for (int step = 0; step < layers.expanding_steps(); ++step) {
      append_fragment(packed, [&](int column, int depth) {
        return expand.at(first + column, step * 16 + depth);
      });
    }
    for (int i = 0; i < layers.tap_pairs() * tap_pair_bytes / 2; ++i)
      packed.push_back(depthwise.at(first + i / 2 % 2 * 8 + i / 4 % 8, i / 32 * 2 + i % 2));
    for (int start = 0; start < layers.columns(); start += 16) {
      append_fragment(packed, [&](int column, int depth) {
        const int within = channel_of_column(start % column_group + column, column_group);
        return project.at(start / column_group * column_group + within, first + depth);
      });
    }
  }
  return Tensor::from({std::ssize(packed)}, packed);
}

Tensor pack_chunk_biases(const ResidualLayers& layers) {
  const PaddedMatrix biases[] = {
      PaddedMatrix((layers.expand ? *layers.expand : layers.depthwise).bias),
      PaddedMatrix(layers.depthwise.bias)};
  Tensor packed({DType::f32, {layers.chunks(), 2, chunk_channels}});
  for (Index i = 0; i < packed.size(); ++i) {
    packed.mutable_values<float>()[i] = biases[i / chunk_channels % 2].at(
        i / chunk_channels / 2 * chunk_channels + i % chunk_channels, 0);
  }
  return packed;
}

/// All that needs no views.
InvertedResidualArguments plan_tiles(const ResidualLayers& layers, const ResidualTile& tile) {
  const WindowAxis& rows = layers.depthwise.rows;
  const WindowAxis& columns = layers.depthwise.columns;
  const auto span = [](const WindowAxis& axis, Index outputs) {
    return (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
  };
  const int phase_width = narrow(ceil_div(span(columns, residual_tile_width), columns.stride));
  const Index row = phase_width * columns.stride;
  InvertedResidualArguments planned{
      .down = Divisor(ceil_div(rows.output, 2 * tile.bands)),
      .across = Divisor(ceil_div(columns.output, residual_tile_width)),
      .halo = {.row = Divisor(row),
               .phase_width = phase_width,
               .pixels = narrow(round_up(span(rows, 2 * tile.bands) * row, 2 * 16)),
               .pieces = Divisor(round_up(layers.in_channels(), 16) / 8)},
      .chunks = layers.chunks(),
      .chunk_bytes = (layers.expanding_steps() + tile.columns / 16) * fragment_bytes +
                     layers.tap_pairs() * tap_pair_bytes,
      .expanding_steps = layers.expanding_steps(),
      .tap_pairs = layers.tap_pairs(),
      .expanded_activation = layers.expand ? layers.expand->epilogue.activation : Unary(),
      .filtered_activation = layers.depthwise.epilogue.activation};
  planned.tiles = narrow(layers.depthwise.batch * planned.down.value() * planned.across.value());
  for (Index tap = 0; tap < layers.depthwise.taps(); ++tap) {
    const Index x = tap % columns.kernel * columns.dilation;
    planned.taps[tap / 2][tap % 2] = narrow(tap / columns.kernel * rows.dilation * row +
                                            x % columns.stride * phase_width + x / columns.stride);
  }
  return planned;
}

/// What a small kernel adds to a graph. The second is an estimate.
double launch_cycles(const Gpu& gpu) { return gpu.overlaps_kernels() ? 2800 : 5000; }

struct ResidualPlan {
  int tile_index;
  InvertedResidualArguments arguments;
  Geometry geometry;

  /// The kernel is bound by shared memory, which serves 128 bytes a cycle, or by one warp's
  /// latency.
  double cycles(const Gpu& gpu) const {
    const ResidualTile& tile = residual_tiles[tile_index];
    const int warps = geometry.threads / warp_size;
    const int steps = arguments.expanding_steps;
    const double chunk = (steps > 0 ? arguments.halo.pixels / 32.0 * (12 * steps + 24) : 0) +
                         tile.bands * (8 * arguments.tap_pairs + tile.columns / 4.0) +
                         arguments.stage_bytes() / 64.0;
    const double block = chunk * arguments.chunks / geometry.cluster + warps * tile.slices() * 32 +
                         arguments.halo.bytes() / 32.0;
    const auto in_turn = static_cast<double>(
        ceil_div(Index{arguments.tiles} * geometry.cluster, gpu.multiprocessors));
    const double resident = std::clamp(gpu.shared_bytes / geometry.shared_bytes, 1, 16 / warps);
    const double latency = 4 * chunk * ceil_div(arguments.chunks, warps * geometry.cluster);
    return launch_cycles(gpu) + (geometry.cluster > 1 ? 700 : 0) +
           std::max(1.3 * in_turn * block, 2000 + std::ceil(in_turn / resident) * (1000 + latency));
  }
};

std::optional<ResidualPlan> share_out_chunks(InvertedResidualArguments arguments, int tile_index,
                                             int warps, int split, const Gpu& gpu) {
  const int slices = residual_tiles[tile_index].slices();
  const int turns = ceil_div(arguments.chunks, warps * split);
  // A warp that had two slices could wait for one block before it had sent to another.
  const bool can_split = gpu.overlaps_kernels() && warps >= slices && split <= arguments.chunks &&
                         Index{arguments.tiles} * split <= 2 * gpu.multiprocessors;
  if (split > 1 && !can_split) return std::nullopt;
  arguments.warp_bytes =
      std::max(arguments.expanded_bytes() + std::min(turns, 2) * arguments.stage_bytes(),
               slices * slice_sums * warp_size * 4);
  arguments.split = Divisor(split);
  const Index layers = ceil_div(arguments.tiles, longest_minor_axis);
  const Geometry geometry{dim3(split, ceil_div(arguments.tiles, layers), layers), warps * warp_size,
                          arguments.halo.bytes() + warps * arguments.warp_bytes + 16 +
                              handover_bytes(split, slices, slice_sums),
                          split};
  if (geometry.shared_bytes > gpu.block_shared_bytes) return std::nullopt;
  return ResidualPlan{tile_index, arguments, geometry};
}

std::vector<ResidualPlan> plans_for(const ResidualLayers& layers, const Gpu& gpu) {
  constexpr Index widest_input = 512;
  std::vector<ResidualPlan> plans;
  for (int index = 0; index < std::ssize(residual_tiles); ++index) {
    if (residual_tiles[index].columns != layers.columns() || layers.in_channels() > widest_input)
      continue;
    const InvertedResidualArguments arguments = plan_tiles(layers, residual_tiles[index]);
    for (const int warps : {1, 2, 3, 4, 6, inverted_residual_max_warps}) {
      for (const int split : {1, 2, 3, 4, 6, 8}) {
        if (auto plan = share_out_chunks(arguments, index, warps, split, gpu))
          plans.push_back(*plan);
      }
    }
  }
  return plans;
}

/// Apart, each layer costs a launch and its traffic. A multiprocessor's share of memory's bandwidth
/// is about the same on an Orin as on an H100.
double cycles_apart(const ResidualLayers& layers, const Gpu& gpu) {
  constexpr double bytes_a_cycle = 14;
  const auto cycles_of = [&](const ConvProblem& layer) {
    const Index elements =
        layer.batch * layer.rows.input * layer.columns.input * layer.in_channels +
        layer.output_pixels() * layer.out_channels;
    return launch_cycles(gpu) +
           2 * static_cast<double>(elements) / bytes_a_cycle / gpu.multiprocessors;
  };
  return (layers.expand ? cycles_of(*layers.expand) : 0) + cycles_of(layers.depthwise) +
         cycles_of(layers.project);
}

/// The parts of a Layer that the kernel reads.
Layer describe_block(const ResidualLayers& layers, const Node& last) {
  return {.rows = sliding(layers.depthwise.rows),
          .columns = sliding(layers.depthwise.columns),
          .in_channels = narrow(layers.in_channels()),
          .layout = {.bundle_outputs = narrow(layers.project.out_channels)},
          .epilogue = layers.project.epilogue,
          .residual = pixels_of(last, last.input(residual_input)),
          .output = describe_output(*last.output(), true, Element::f16, column_group)};
}

}  // namespace

std::size_t inverted_residual_accepts(Chain chain, const Target& target) {
  const auto layers = target.dtype == DType::f16 ? ResidualLayers::of(chain) : std::nullopt;
  if (!layers) return 0;
  const auto gains = [&](const ResidualPlan& plan) {
    return plan.cycles(target.gpu) < cycles_apart(*layers, target.gpu);
  };
  return std::ranges::any_of(plans_for(*layers, target.gpu), gains) ? layers->length() : 0;
}

Variants inverted_residual_variants(Chain chain, Target& target) {
  const ResidualLayers layers = ResidualLayers::of(chain).value();
  const Node& first = *chain.front();
  const Node& last = *chain.back();
  const Constant weights = request_halves(pack_chunks(layers), target);
  const Constant biases = target.constants.request(pack_chunk_biases(layers));
  std::vector<float> last_biases = layers.project.bias.to_vector<float>();
  last_biases.resize(layers.columns());
  const Constant bias = target.constants.request(Tensor::from({layers.columns()}, last_biases));

  Candidates candidates;
  for (ResidualPlan& plan : plans_for(layers, target.gpu)) {
    plan.arguments.layer = describe_block(layers, last);
    plan.arguments.input = pixels_of(first, first.input(data_input));
    const auto launch = [=, &first, &last](const Launcher& launcher) {
      InvertedResidualArguments arguments = plan.arguments;
      arguments.input.data = launcher.address(first.input(data_input));
      arguments.weights = weights->data;
      arguments.biases = biases->data;
      arguments.layer.bias = reinterpret_cast<const float*>(bias->data);
      arguments.layer.residual.data = launcher.address(last.input(residual_input));
      arguments.layer.output.images.data = launcher.address(last.output());
      arguments.layer.backwards = launcher.backwards;
      launcher.launch(inverted_residual(plan.tile_index), plan.geometry, arguments);
    };
    const int split = plan.geometry.cluster;
    candidates.push_back(
        {plan.cycles(target.gpu),
         {text("inverted residual {}x{}, {} warps{}", 2 * residual_tiles[plan.tile_index].bands,
               residual_tile_width, plan.geometry.threads / warp_size,
               split > 1 ? text(", split {}", split) : ""),
          launch}});
  }
  return shortlist(std::move(candidates), 24);
}

}  // namespace tercel::cuda
