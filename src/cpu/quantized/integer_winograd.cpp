// Winograd's F(4,3) for 3x3 layers on bytes: a quarter of the products, but of 16-bit integers.
// The sums are those of the direct product to the last bit. Weights are transformed as they are
// used, one row of positions at a time, since they would take four times the room.

#include "cpu/product.h"
#include "cpu/quantized/kernels.h"
#include "cpu/quantized/windows.h"
#include "cpu/quantized/word_weights.h"
#include "cpu/quantized/work_split.h"

namespace tercel::cpu {
namespace {

constexpr Index tile_outputs = 4;
constexpr Index tile_inputs = 6;
constexpr Index tile_positions = tile_inputs * tile_inputs;
constexpr Spelling centred_shorts{.word_elements = 2, .input_bias = 128};

/// An odd number of cache lines, so that the transforms' many streams fall into different sets.
Index odd_lines(Index bytes) { return (ceil_div(bytes, 64) | 1) * 64; }

/// The layer whose windows are the tiles of this one.
QuantizedProblem in_tiles(QuantizedProblem problem) {
  for (WindowAxis* axis : {&problem.rows, &problem.columns}) {
    axis->kernel = tile_inputs;
    axis->stride = tile_outputs;
    axis->output = ceil_div(axis->output, tile_outputs);
  }
  return problem;
}

Index tiles_in_image(const QuantizedProblem& problem) {
  return ceil_div(problem.rows.output, tile_outputs) *
         ceil_div(problem.columns.output, tile_outputs);
}

/// The weights are transformed anew for each block of tiles. Processors with the widest vectors
/// have the larger caches.
Index tiles_in_block(const QuantizedProblem& problem, Index lanes) {
  return std::min<Index>(tiles_in_image(problem), lanes < 16 ? 50 : 100);
}

/// Whether every weight and every sum stays in the range that survives the transforms.
bool has_small_sums(const QuantizedProblem& problem) {
  constexpr Index most_magnitude = (Index{1} << 25) / 128 - 1;
  constexpr int most_weight = 32767 / (12 * 12);
  const Index depth = problem.weights.size() / problem.out_channels;
  if (problem.weights.dtype() == DType::i8 && depth * 128 <= most_magnitude) return true;
  return visit_weights(problem, [&](auto weights) {
    for (Index filter = 0; filter < problem.out_channels; ++filter) {
      Index magnitude = 0;
      int largest = 0;
      for (const auto weight : weights.subspan(filter * depth, depth)) {
        magnitude += std::abs(weight);
        largest = std::max(largest, std::abs(weight));
      }
      if (magnitude > most_magnitude || largest > most_weight) return false;
    }
    return true;
  });
}

/// Against a product of bytes, which does twice as much in a step. Costs are counted in such steps,
/// each of which takes a vector of filters and a word of channels.
bool outruns_bytes(const QuantizedProblem& problem, Index lanes) {
  constexpr Index weight_steps = 400;  ///< To transform a word of nine taps.
  constexpr Index tile_steps = 500;    ///< To transform a vector of a tile's inputs or sums.
  const Index vectors = ceil_div(problem.out_channels, lanes);
  const Index words = ceil_div(problem.in_channels, 2);
  const Index tiles = tiles_in_image(problem);
  const Index blocks = ceil_div(tiles, tiles_in_block(problem, lanes));
  const Index products = tiles * tile_positions + blocks * weight_steps;
  const Index transforms = tiles * (ceil_div(words, lanes) + vectors) * tile_steps;
  const Index direct = problem.rows.output * problem.columns.output * problem.taps();
  return products * words * vectors + transforms < direct * ceil_div(words, 2) * vectors;
}

class WinogradOnBytes final : public CpuKernel {
 public:
  WinogradOnBytes(const Target& target, const Node& node, const QuantizedProblem& problem)
      : bytes_(target.bytes),
        dot_(*target.dots.shorts),
        output_{problem.rows.output, problem.columns.output},
        depth_(ceil_div(problem.in_channels, 2)),
        block_(tiles_in_block(problem, bytes_.lanes)),
        tile_stride_(odd_lines(depth_ * word_bytes)),
        windows_(bytes_, centred_shorts, in_tiles(problem), node.input(0)->view.value(), false,
                 block_, scratch_plan),
        to_(node, problem, centred_shorts.input_bias, scratch_plan),
        weights_(target, problem, centred_shorts.word_elements),
        split_(split_work(target, problem, tiles_in_image(problem), block_,
                          std::ssize(weights_.panels()))),
        row_offsets_(spaced_offsets(block_, tile_stride_)),
        depth_offsets_(spaced_offsets(depth_, word_bytes)),
        inputs_(reserve_rows<Byte>(tile_positions, block_ * tile_stride_)),
        matrices_(reserve_rows<std::uint32_t>(tile_inputs, depth_ * bytes_.panel_width)),
        sums_(reserve_rows<float>(tile_positions, block_ * bytes_.panel_width)),
        pixels_(reserve_rows<float>(tile_outputs, block_ * tile_outputs * bytes_.panel_width)) {}

  std::string name() const override { return "integers (winograd F(4,3))"; }

  void run(const Frame& frame) const override {
    frame.for_each(split_.tasks(), [&](Index task, Scratch scratch) {
      const auto [image, tiles, slices] = split_[task];
      const auto [to, zero] = to_.in(frame, image, scratch);
      const WindowBlock band = windows_.locate(frame, image, tiles, zero, scratch);
      bytes_.winograd.inputs({.input = band.a,
                              .tile_offsets = band.row_offsets,
                              .row_stride = windows_.tap_offsets[tile_inputs],
                              .pixel_stride = windows_.tap_offsets[1],
                              .extent = {tiles.size(), depth_ * word_bytes},
                              .transformed = inputs_.in(scratch),
                              .tile_stride = tile_stride_});
      for (const Panel& panel : std::span(weights_.panels()).subspan(slices.begin, slices.size())) {
        multiply(panel, tiles.size(), scratch);
        finish(tiles, panel.channels.size(), to.moved(0, panel.channels.begin), scratch);
      }
    });
  }

 private:
  template <class T>
  struct SlotOfRows {
    Slot<T> slot;
    Index stride;

    Rows<T> in(Scratch scratch) const { return {slot.in(scratch), stride}; }
  };

  template <class T>
  SlotOfRows<T> reserve_rows(Index rows, Index length) {
    const Index stride = odd_lines(length * Index{sizeof(T)}) / Index{sizeof(T)};
    return {scratch_plan.reserve<T>(rows * stride), stride};
  }

  void multiply(const Panel& panel, Index tiles, Scratch scratch) const {
    const Index width = round_up(panel.channels.size(), bytes_.lanes);
    const Rows<const std::uint32_t> taps{weights_.of(panel), depth_ * width};
    ByteProduct product{.row_offsets = row_offsets_.data(),
                        .depth_offsets = depth_offsets_.data(),
                        .rows = tiles,
                        .depth = depth_,
                        .columns = width,
                        .upcoming_words = taps.stride / 4};
    for (int position = 0; position < tile_positions; ++position) {
      if (position % tile_inputs == 0) {
        bytes_.winograd.weights(position / int{tile_inputs}, taps, matrices_.in(scratch),
                                taps.stride);
      }
      product.a = inputs_.in(scratch)[position];
      product.b = matrices_.in(scratch)[position % tile_inputs];
      product.upcoming =
          taps[9] + position * product.upcoming_words;  // The taps of the next panel.
      product.sums = {sums_.in(scratch)[position], width};
      dot_.multiply(product);
    }
  }

  /// Takes as many tiles at once as lie side by side.
  void finish(Range tiles, Index channels, const Requantization& to, Scratch scratch) const {
    const Index width = round_up(channels, bytes_.lanes);
    const Index across = ceil_div(output_.columns, tile_outputs);
    const Rows<float> pixels = pixels_.in(scratch);
    Rows<float> sums = sums_.in(scratch);
    while (tiles.size() > 0) {
      const Index count = std::min(tiles.size(), across - tiles.begin % across);
      const Index top = tiles.begin / across * tile_outputs;
      const Index left = tiles.begin % across * tile_outputs;
      bytes_.winograd.sums(sums, pixels, {count, width});
      for (Index y = top; y < std::min(top + tile_outputs, output_.rows); ++y) {
        bytes_.requantize({pixels[y - top], width}, to.moved(y * output_.columns + left, 0),
                          {std::min(count * tile_outputs, output_.columns - left), channels});
      }
      sums.data += count * width;
      tiles.begin += count;
    }
  }

  const ByteKernels& bytes_;
  const ByteDot& dot_;
  Extent output_;  ///< The pixels of one image.
  Index depth_;    ///< In words.
  Index block_;    ///< Of tiles.
  Index tile_stride_;
  Windows windows_;
  ProductDestination to_;
  WordWeights weights_;
  WorkSplit split_;
  std::vector<Index> row_offsets_;
  std::vector<Index> depth_offsets_;
  SlotOfRows<Byte> inputs_;
  SlotOfRows<std::uint32_t> matrices_;
  SlotOfRows<float> sums_;
  SlotOfRows<float> pixels_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_integer_winograd(const Target& target, const Node& node,
                                                    const QuantizedProblem& problem) {
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= 7;
  };
  const bool applies = target.dots.shorts != nullptr && target.tiles.bytes == nullptr &&
                       problem.groups == 1 && problem.in_channels >= 16 && suits(problem.rows) &&
                       suits(problem.columns);
  if (!applies) return nullptr;
  const bool gains = target.dots.shorts == target.dots.exact || target.winograd_variant ||
                     outruns_bytes(problem, target.bytes.lanes);
  if (!gains || !has_small_sums(problem)) return nullptr;
  return std::make_unique<WinogradOnBytes>(target, node, problem);
}

}  // namespace tercel::cpu
