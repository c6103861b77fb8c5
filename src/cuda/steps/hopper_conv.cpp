// Lists the ways in which the Hopper kernels can run a layer, and ranks them.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/hopper_input.h"
#include "cuda/steps/packed_layer.h"

namespace tercel::cuda {
namespace {

using namespace hopper;

/// The choices that make a variant. The rest follows from them.
struct Config {
  int tile_index = 0;
  int warpgroups = 1;
  int split = 1;
  int resident = 1;  ///< Blocks that should fit a multiprocessor, this layer's or the next's.

  const Tile& tile() const { return tiles[tile_index]; }
  int rows() const { return warpgroups * tile().bands * warpgroup_rows; }
  int threads() const { return warpgroups * warpgroup_size + tile().copying_threads(); }
  int weight_stage_bytes() const { return tile().columns * line_bytes; }

  /// As far as registers go: they are dealt out for whole warps to each of four schedulers.
  int most_resident() const {
    const int warps = tile().resident_blocks() == 2 ? 20 : 12;
    return tile().is_large() ? 1 : warps / (threads() / warp_size);
  }
};

/// What one block does.
struct Work {
  int slots = 0;  ///< Blocks that share out the pixel tiles.
  int turns = 0;  ///< Pixel tiles for each.
  int units = 0;  ///< Input stages for each of those.
  int blocks = 0;
};

struct Stages {
  int inputs = 0;
  int weights = 0;
};

/// Keeps all the weights if that leaves room for enough inputs in flight.
std::optional<Stages> divide_memory(int bytes, const Config& config, const InputPlan& input,
                                    const Work& work) {
  const int input_loads = work.turns * work.units;
  const auto inputs_beside = [&](int weight_stages) {
    const int fitting = (bytes - weight_stages * config.weight_stage_bytes()) / input.stage_bytes;
    return std::min({fitting, input_loads, max_stages,
                     std::max(work.units, (96 << 10) / input.stage_bytes + 1)});
  };
  const int fewest_inputs = std::min(input_loads, input.has_halo() ? 2 : 3);
  if (work.blocks <= max_stages && inputs_beside(work.blocks) >= fewest_inputs) {
    return Stages{inputs_beside(work.blocks), work.blocks};
  }

  Stages stages{fewest_inputs};
  if (!input.has_halo()) {
    stages.inputs = std::min(
        {bytes / (input.stage_bytes + config.weight_stage_bytes()), input_loads, max_stages});
  }
  stages.weights =
      std::min({(bytes - stages.inputs * input.stage_bytes) / config.weight_stage_bytes(),
                work.blocks * work.turns, max_stages});
  if (stages.inputs < fewest_inputs || stages.weights < 3) return std::nullopt;
  if (stages.weights >= work.blocks) stages.weights = work.blocks;
  return stages;
}

/// A multiprocessor is bound by its tensor cores, its shared memory or its share of the L2 cache.
///
/// As in mma_conv.cpp, the constants are round figures that only choose what the tuner times. A
/// block of the depth is four `wgmma`s for each band of 64 rows. One takes a cycle for two columns,
/// unless reading its operands from shared memory takes longer. 300, 500 and 1500 are estimates, in
/// cycles, of an epilogue's latency, a cluster's handover, and any kernel's start and end. A block
/// of floats is six `wgmma`s, which need not read their left operand, and 350 cycles of splitting.
double estimate_cycles(const Config& config, const InputPlan& input, const Work& work,
                       bool weights_stay, int column_tiles, const Gpu& gpu) {
  constexpr double bytes_a_cycle = 40;
  const int columns = config.tile().columns;
  const int bands = config.rows() / warpgroup_rows;
  const Element element = config.tile().input;
  const double arithmetic =
      work.blocks * (element == Element::f32
                         ? std::max(3.0 * bands * columns, 3.0 * columns + 350)
                         : 4.0 * bands * std::max(columns / 2, 20 + columns / 4));
  const double weight_bytes = weights_stay ? 0 : work.blocks * config.weight_stage_bytes();
  const double loading = (work.units * input.stage_bytes + weight_bytes) / bytes_a_cycle;
  const double storing = config.rows() * columns * bytes_of(element) / bytes_a_cycle;
  const int sharing = ceil_div(work.slots * column_tiles * config.split, gpu.multiprocessors);
  const double overlapped = sharing > 1 ? 0.5 : 1;
  const double each = std::max(arithmetic, loading) + overlapped * (storing + 300);
  const double handover =
      handover_bytes(config.split, config.warpgroups * 4, config.tile().sums()) / bytes_a_cycle;
  return 1500 + sharing * work.turns * each + (config.split > 1 ? 500 + handover : 0);
}

class Enumerator {
 public:
  Enumerator(const SharedLayer& packed, const Gpu& gpu) : packed_(packed), gpu_(gpu) {}

  void add_all(Config config, const InputPlan& input) {
    for (const int split : {1, 2, 3, 4, 6, 8}) {
      config.split = split;
      if (split > 1 && !config.tile().can_split()) break;
      for (config.resident = config.most_resident(); config.resident > 0; --config.resident) {
        add(config, input);
      }
    }
  }

  Candidates candidates;

 private:
  std::optional<Work> share_out(const Config& config, const InputPlan& input,
                                int column_tiles) const {
    const WeightLayout& layout = packed_->layer.layout;
    const int all_units = input.has_halo() ? layout.chunks : layout.blocks();
    const int room = gpu_.multiprocessors * config.resident / (column_tiles * config.split);
    if (config.split > all_units || (config.split > 1 && input.pixel_tiles > room))
      return std::nullopt;
    Work work{.turns = ceil_div(input.pixel_tiles, std::max(room, 1)),
              .units = ceil_div(all_units, config.split)};
    work.slots = std::min(input.pixel_tiles, std::max(room, 1));
    work.blocks = work.units * (layout.blocks() / all_units);
    return work;
  }

  void add(const Config& config, const InputPlan& input) {
    const int column_tiles = packed_->column_tiles(config.tile().columns);
    const std::optional<Work> work = share_out(config, input, column_tiles);
    if (!work) return;
    constexpr int reserved_for_system = 1024;
    const int handover = handover_bytes(config.split, config.warpgroups * 4, config.tile().sums());
    const int budget = gpu_.shared_bytes / config.resident - reserved_for_system;
    const int fixed_bytes = handover + config.tile().table_bytes() + barrier_bytes;
    const auto stages = divide_memory(budget - fixed_bytes, config, input, *work);
    if (!stages) return;

    const bool runs_straight = config.tile().can_run_straight() && work->turns == 1 &&
                               stages->inputs == work->units && stages->weights == work->blocks;
    const ConvArguments planned{.pixel_tiles = input.pixel_tiles,
                                .split = Divisor(config.split),
                                .input_stages = stages->inputs,
                                .input_stage_bytes = input.stage_bytes,
                                .weight_stages = stages->weights,
                                .handover_bytes = handover,
                                .weights_stay = stages->weights == work->blocks,
                                .runs_straight = runs_straight,
                                .gathers_taps = input.kind == InputPlan::Kind::taps,
                                .squares = input.squares};
    const int input_bytes = stages->inputs * input.stage_bytes;
    const int used = input_bytes + stages->weights * config.weight_stage_bytes() + fixed_bytes;
    const int spare_rows = input.has_halo() ? 0 : config.rows() * line_bytes - input.stage_bytes;
    const Geometry geometry{dim3(config.split, column_tiles, work->slots), config.threads(),
                            std::max(used, input_bytes + spare_rows), config.split};
    if (geometry.shared_bytes > budget) return;

    std::string name =
        text("wgmma {}{} {}x{}x{}{}, stages {}+{}, {} blocks", packed_->name_prefix(), input.name(),
             config.warpgroups, config.tile().bands * warpgroup_rows, config.tile().columns,
             config.split > 1 ? text(", split {}", config.split) : "", stages->inputs,
             stages->weights, config.split * column_tiles * work->slots);
    if (!names_.insert(name).second) return;
    const auto entry =
        input.has_halo() ? halo_conv(config.tile_index) : streaming_conv(config.tile_index);
    const auto launch = [=, packed = packed_](const Launcher& launcher) {
      ConvArguments arguments = planned;
      arguments.layer = packed->bound(launcher, config.tile().columns);
      arguments.input =
          encode_map(input, packed->problem, packed->layer.layout, packed->input(launcher));
      launcher.launch(entry, geometry, arguments);
    };
    candidates.push_back(
        {estimate_cycles(config, input, *work, planned.weights_stay, column_tiles, gpu_),
         {std::move(name), launch}});
  }

  const SharedLayer& packed_;
  const Gpu& gpu_;
  std::set<std::string> names_;
};

}  // namespace

bool hopper_conv_pools(const QuantizedProblem& layer, const Target& target) {
  const Element input = input_element(layer, target);
  const ConvProblem problem = in_halves(layer, input);
  constexpr int rows = 2 * warpgroup_rows;
  const std::optional<InputPlan> plan = plan_halo(problem, weight_layout(layer, input), rows, true);
  if (!plan || plan->stage_bytes > 32 << 10) return false;
  // Squares waste rows at the edges. That matters only if the arithmetic outweighs a pool's
  // traffic.
  const double waste = static_cast<double>(plan->pixel_tiles) * rows / problem.output_pixels() - 1;
  const Index depth = problem.taps() * problem.in_channels / problem.groups;
  const bool fills_gpu =
      plan->pixel_tiles * ceil_div(problem.out_channels, 128) > target.gpu.multiprocessors;
  return !fills_gpu || waste * static_cast<double>(depth) < 250;
}

Variants hopper_conv_variants(const SharedLayer& packed, const Gpu& gpu) {
  const ConvProblem& problem = packed->problem;
  const WeightLayout& layout = packed->layer.layout;
  const bool pools = packed->pool != nullptr;
  Enumerator enumerator(packed, gpu);
  for (int index = 0; index < std::ssize(tiles); ++index) {
    if (!packed->suits(tiles[index].input, tiles[index].columns) ||
        tiles[index].columns >= 2 * layout.bundle_columns)
      continue;
    for (int warpgroups = tiles[index].is_large() ? 2 : 1; warpgroups <= 2; ++warpgroups) {
      const Config config{index, warpgroups};
      const auto add = [&](const std::optional<InputPlan>& input) {
        if (input) enumerator.add_all(config, *input);
      };
      add(plan_halo(problem, layout, config.rows(), pools));
      if (!pools) add(plan_streaming(problem, layout, config.rows()));
    }
  }
  return shortlist(std::move(enumerator.candidates), 40);
}

}  // namespace tercel::cuda
