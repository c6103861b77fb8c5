// A layer of a few pixels only streams its weights, so it reads them where the model has them.
// That leaves a classifier's largest tensors in the mapped file.

#include "cpu/layers/layer.h"
#include "cpu/layers/weights.h"

namespace tercel::cpu {
namespace {

constexpr Index most_pixels = 10;
constexpr Index slice_channels = 16;

bool is_linear(const ConvProblem& problem) {
  return problem.is_one_by_one() && problem.output_pixels() == problem.batch;
}

class FewPixels final : public Layer {
 public:
  FewPixels(const Target& target, const ConvProblem& problem, ScratchPlan& plan)
      : micro_(target.micro),
        rows_(problem.rows),
        columns_(problem.columns),
        in_place_(is_linear(problem)),
        depth_(problem.in_channels * problem.taps()),
        channels_(problem.out_channels),
        weights_(problem.weights),
        bias_(padded_bias(micro_, problem)),
        windows_(plan.reserve(in_place_ ? 0 : problem.output_pixels() * depth_)) {
    division = {.units_per_strip = columns_.output,
                .block_units = most_pixels,
                .slices = ceil_div(channels_, slice_channels),
                .unit_cost = ceil_div(depth_ * channels_, 4)};
  }

  std::string name() const override { return "dot products"; }
  Range input_rows(Range rows) const override { return reach(rows_, rows); }

  void compute(const Source& from, const Destination& to, Range pixels, Range slices,
               Scratch scratch) const override {
    const Range channels{slices.begin * slice_channels,
                         std::min(slices.end * slice_channels, channels_)};
    const auto* weights = reinterpret_cast<const float*>(weights_.bytes().data());
    const Destination part = moved(to, pixels.begin, channels.begin);
    micro_.dot_products({.a = windows_of(from, pixels, scratch),
                         .b = {weights + channels.begin * depth_, depth_},
                         .extent = {pixels.size(), channels.size()},
                         .depth = depth_,
                         .bias = &bias_[channels.begin],
                         .to = in_registers(part)});
    finish_in_memory(micro_, part, {pixels.size(), channels.size()});
  }

 private:
  /// A row for each pixel, in the order of the model's filters: a channel's taps are adjacent.
  Rows<const float> windows_of(const Source& from, Range pixels, Scratch scratch) const {
    if (in_place_) return {from.row(pixels.begin, 0), from.image_stride};
    const Rows<float> windows{windows_.in(scratch), depth_};
    const Index taps = rows_.kernel * columns_.kernel;
    std::fill_n(windows.data, pixels.size() * depth_, 0.0F);
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const Index row = pixel / columns_.output;
      const Index x = pixel % columns_.output;
      const Range down = taps_within(rows_, row % rows_.output, {0, rows_.input});
      const Range across = taps_within(columns_, x, {0, columns_.input});
      const Index left = position_of(columns_, x, across.begin) * from.pixel_stride;
      for (Index tap = down.begin; tap < down.end && across.size() > 0; ++tap) {
        const Index y = position_of(rows_, row % rows_.output, tap);
        micro_.copy(
            {from.row(row / rows_.output, y) + left, 1, columns_.dilation * from.pixel_stride},
            {windows[pixel - pixels.begin] + tap * columns_.kernel + across.begin, taps},
            {depth_ / taps, across.size()});
      }
    }
    return windows;
  }

  const Microkernels& micro_;
  WindowAxis rows_;
  WindowAxis columns_;
  bool in_place_;
  Index depth_;
  Index channels_;
  Tensor weights_;
  std::vector<float> bias_;
  Slot<float> windows_;
};

}  // namespace

std::unique_ptr<Layer> make_few_pixels(const Target& target, const ConvProblem& problem,
                                       ScratchPlan& plan) {
  // A matrix unit streams half as many bytes.
  if (target.tiles.bf16 != nullptr && !is_linear(problem)) return nullptr;
  // Smaller weights are worth packing for fewer pixels.
  const Index pixels = problem.weights.size() >= large_weights ? most_pixels : 4;
  const bool suits = problem.groups == 1 && problem.output_pixels() <= pixels &&
                     problem.in_channels >= 32 && problem.weights.dtype() == DType::f32;
  return suits ? std::make_unique<FewPixels>(target, problem, plan) : nullptr;
}

}  // namespace tercel::cpu
