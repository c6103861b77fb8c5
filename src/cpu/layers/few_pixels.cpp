// A linear layer or 1x1 convolution of a few pixels only streams its weights, so it reads them
// where the model has them. That leaves a classifier's largest tensors in the mapped file.

#include "cpu/layers/layer.h"
#include "cpu/layers/weights.h"

namespace tercel::cpu {
namespace {

constexpr Index most_pixels = 10;
constexpr Index slice_channels = 16;

class FewPixels final : public Layer {
 public:
  FewPixels(const Target& target, const ConvProblem& problem)
      : micro_(target.micro),
        depth_(problem.in_channels),
        channels_(problem.out_channels),
        weights_(problem.weights),
        bias_(padded_bias(micro_, problem)) {
    division = {.block_units = most_pixels,
                .slices = ceil_div(channels_, slice_channels),
                .unit_cost = ceil_div(depth_ * channels_, 4)};
  }

  std::string name() const override { return "dot products"; }
  Range input_rows(Range rows) const override { return rows; }

  void compute(const Source& from, const Destination& to, Range pixels, Range slices,
               Scratch /*scratch*/) const override {
    const Range channels{slices.begin * slice_channels,
                         std::min(slices.end * slice_channels, channels_)};
    const auto* weights = reinterpret_cast<const float*>(weights_.bytes().data());
    const Destination part = moved(to, pixels.begin, channels.begin);
    micro_.dot_products({.a = {from.row(pixels.begin, 0), from.image_stride},
                         .b = {weights + channels.begin * depth_, depth_},
                         .extent = {pixels.size(), channels.size()},
                         .depth = depth_,
                         .bias = &bias_[channels.begin],
                         .to = in_registers(part)});
    finish_in_memory(micro_, part, {pixels.size(), channels.size()});
  }

 private:
  const Microkernels& micro_;
  Index depth_;
  Index channels_;
  Tensor weights_;
  std::vector<float> bias_;
};

}  // namespace

std::unique_ptr<Layer> make_few_pixels(const Target& target, const ConvProblem& problem) {
  // Smaller weights are worth packing for fewer pixels.
  const Index pixels = problem.weights.size() >= large_weights ? most_pixels : 4;
  const bool suits = problem.is_one_by_one() && problem.groups == 1 &&
                     problem.output_pixels() == problem.batch && problem.batch <= pixels &&
                     problem.in_channels >= 32 && problem.weights.dtype() == DType::f32;
  return suits ? std::make_unique<FewPixels>(target, problem) : nullptr;
}

}  // namespace tercel::cpu
