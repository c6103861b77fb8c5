// As a product, a layer with a few filters in each group would leave most lanes empty. It is that
// many depthwise layers instead, whose channels are summed over each group and then interleaved.

#include "cpu/layers/layer.h"
#include "cpu/layers/weights.h"

namespace tercel::cpu {
namespace {

/// The depthwise layer of one filter of each group, with no bias or epilogue.
ConvProblem one_filter_of_each(ConvProblem problem, Index which) {
  const Index multiplier = problem.out_channels / problem.groups;
  const Layout filters = Layout::row_major(problem.weights.shape());
  problem.weights =
      problem.weights.aligned()
          .gathered(filters.sliced(0, which, problem.groups, multiplier))
          .reshaped({problem.in_channels, 1, problem.rows.kernel, problem.columns.kernel});
  problem.out_channels = problem.groups = problem.in_channels;
  problem.bias = Tensor({DType::f32, {problem.groups}});
  problem.epilogue = {};
  return problem;
}

class NarrowGroups final : public Layer {
 public:
  NarrowGroups(const Target& target, const ConvProblem& problem, ScratchPlan& plan)
      : micro_(target.micro),
        row_{problem.columns.output, problem.out_channels},
        inputs_(problem.in_channels),
        groups_(problem.groups),
        unsummed_(plan.reserve(inputs_ > groups_ ? row_.rows * inputs_ : 0)),
        apart_(plan.reserve(row_.rows * row_.columns)),
        interleaved_(plan.reserve(row_.rows * row_.columns + micro_.lanes)),
        bias_(padded_bias(micro_, problem)) {
    for (Index i = 0; i < problem.out_channels / groups_; ++i)
      parts_.push_back(make_depthwise(target, one_filter_of_each(problem, i), plan));
    division = parts_[0]->division;
    division.unit_cost *= std::ssize(parts_);
  }

  std::string name() const override { return "narrow groups"; }
  Range input_rows(Range rows) const override { return parts_[0]->input_rows(rows); }

  void compute(const Source& from, const Destination& to, Range rows, Range slices,
               Scratch scratch) const override {
    const Rows<float> apart{apart_.in(scratch), row_.rows * groups_};
    const Index count = std::ssize(parts_);
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index i = 0; i < count; ++i) {
        const Index length = inputs_ / groups_;
        float* const terms = length > 1 ? unsummed_.in(scratch) : apart[i];
        const Destination own{.output = {terms - row * row_.rows * inputs_, inputs_},
                              .is_cached = true};
        parts_[i]->compute(from, own, {row, row + 1}, slices, scratch);
        if (length > 1)
          micro_.reduce({{terms, length}, {apart[i], 1}, apart.stride, length}, Reduction::sum);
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
  Index groups_;
  Slot<float> unsummed_;
  Slot<float> apart_;
  Slot<float> interleaved_;
  std::vector<float> bias_;
  std::vector<std::unique_ptr<Layer>> parts_;
};

/// The costs are of one group at one pixel, in a product's steps, as measured on Zen 5.
bool repays_sums(const Target& target, const ConvProblem& problem) {
  constexpr Index shortest_row = 8;
  const Index channels = problem.in_channels / problem.groups;
  const Index filters = problem.out_channels / problem.groups;
  const bool has_winograd = problem.groups == 1 && problem.taps() == 9 && problem.rows.stride == 1;
  const Index as_product = has_winograd ? 25 + 3 * channels : 8 + problem.taps() * channels;
  const Index each = 15 + (problem.taps() + 5) * channels / std::min<Index>(target.micro.lanes, 10);
  return problem.columns.output >= shortest_row && filters * each < as_product;
}

}  // namespace

std::unique_ptr<Layer> make_narrow_groups(const Target& target, const ConvProblem& problem,
                                          ScratchPlan& plan) {
  const Index filters = problem.out_channels / problem.groups;
  const bool suits = problem.in_channels > thin_channels && filters < target.micro.lanes &&
                     (problem.groups == problem.in_channels || repays_sums(target, problem));
  return suits ? std::make_unique<NarrowGroups>(target, problem, plan) : nullptr;
}

}  // namespace tercel::cpu
