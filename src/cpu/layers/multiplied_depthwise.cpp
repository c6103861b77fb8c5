// A layer with a few filters for each input channel is that many depthwise layers, whose outputs
// interleave. As a product, it would leave most lanes empty.

#include "cpu/layers/layer.h"
#include "cpu/layers/weights.h"

namespace tercel::cpu {
namespace {

/// The depthwise layer of one filter of each channel, with no bias or epilogue.
ConvProblem one_filter_of_each(ConvProblem problem, Index which) {
  const Index multiplier = problem.out_channels / problem.groups;
  const Layout filters = Layout::row_major(problem.weights.shape());
  problem.weights =
      problem.weights.aligned().gathered(filters.sliced(0, which, problem.groups, multiplier));
  problem.out_channels = problem.groups;
  problem.bias = Tensor({DType::f32, {problem.groups}});
  problem.epilogue = {};
  return problem;
}

class MultipliedDepthwise final : public Layer {
 public:
  MultipliedDepthwise(const Target& target, const ConvProblem& problem, ScratchPlan& plan)
      : micro_(target.micro),
        row_{problem.columns.output, problem.out_channels},
        inputs_(problem.in_channels),
        apart_(plan.reserve(row_.rows * row_.columns)),
        interleaved_(plan.reserve(row_.rows * row_.columns + micro_.lanes)),
        bias_(padded_bias(micro_, problem)) {
    for (Index i = 0; i < problem.out_channels / inputs_; ++i)
      parts_.push_back(make_depthwise(target, one_filter_of_each(problem, i), plan));
    division = parts_[0]->division;
    division.unit_cost *= std::ssize(parts_);
  }

  std::string name() const override { return "multiplied depthwise"; }
  Range input_rows(Range rows) const override { return parts_[0]->input_rows(rows); }

  void compute(const Source& from, const Destination& to, Range rows, Range slices,
               Scratch scratch) const override {
    const Rows<float> apart{apart_.in(scratch), row_.rows * inputs_};
    const Index count = std::ssize(parts_);
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index i = 0; i < count; ++i) {
        const Destination own{.output = {apart[i - row], inputs_}, .is_cached = true};
        parts_[i]->compute(from, own, {row, row + 1}, slices, scratch);
      }
      float* const sums = interleaved_.in(scratch);
      micro_.copy({apart.data, 1, apart.stride}, {sums, count}, {apart.stride, count});
      const Destination pixels = moved(to, row * row_.rows);
      micro_.deliver({sums, row_.columns}, bias_.data(), in_registers(pixels), row_);
      finish_in_memory(micro_, pixels, row_);
    }
  }

 private:
  const Microkernels& micro_;
  Extent row_;  ///< The pixels and channels of the output.
  Index inputs_;
  Slot<float> apart_;
  Slot<float> interleaved_;
  std::vector<float> bias_;
  std::vector<std::unique_ptr<Layer>> parts_;
};

}  // namespace

std::unique_ptr<Layer> make_multiplied_depthwise(const Target& target, const ConvProblem& problem,
                                                 ScratchPlan& plan) {
  const bool suits = problem.groups == problem.in_channels && problem.groups > thin_channels &&
                     problem.out_channels < target.micro.lanes * problem.groups;
  return suits ? std::make_unique<MultipliedDepthwise>(target, problem, plan) : nullptr;
}

}  // namespace tercel::cpu
