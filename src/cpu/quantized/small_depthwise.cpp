#include <numeric>

#include "cpu/layers/layer.h"
#include "cpu/layers/weights.h"
#include "cpu/quantized/kernels.h"

namespace tercel::cpu {
namespace {

/// The sums are over bytes as they are, so the zero's share comes off with the bias.
std::vector<float> shifts_of(const QuantizedProblem& problem) {
  const std::vector<float> weights = problem.in_floats().weights.to_vector<float>();
  const Grid& grid = problem.grids.input;
  std::vector<float> shifts = problem.bias.to_vector<float>();
  for (Index k = 0; k < problem.out_channels; ++k) {
    const double total = std::accumulate(&weights[9 * k], &weights[9 * k] + 9, 0.0);
    shifts[k] -= static_cast<float>(total * grid.zero * grid.scale);
  }
  return shifts;
}

class SmallDepthwise final : public CpuKernel {
 public:
  SmallDepthwise(const Target& target, const Node& node, const QuantizedProblem& problem)
      : bytes_(target.bytes),
        input_(node.input(0)->view.value()),
        input_stride_(pixel_stride(node, *node.input(0))),
        rows_(problem.rows),
        all_rows_(problem.batch * rows_.output),
        tasks_(task_count(target, all_rows_, node.output()->size())),
        stride_(spread_stride(round_up(problem.in_channels, target.micro.lanes))),
        weights_(9 * stride_),
        padding_(problem.in_channels, static_cast<Byte>(problem.grids.input.zero)),
        planned_{.input_width = problem.columns.input,
                 .stride = problem.columns.stride,
                 .padding = problem.columns.pad_begin,
                 .zero = problem.grids.input.zero,
                 .weights = {weights_.data(), stride_},
                 .extent = {problem.columns.output, problem.in_channels}},
        sums_(scratch_plan.reserve(problem.columns.output * stride_)),
        to_(node, problem.epilogue, problem.grids,
            std::vector(problem.out_channels, problem.grids.input.scale), shifts_of(problem)) {
    transpose_filters(target.micro, problem.in_floats(), {0, problem.in_channels},
                      {weights_.data(), stride_});
  }

  std::string name() const override { return "depthwise 3x3 on bytes"; }

  void run(const Frame& frame) const override {
    const Requantization to = to_.in(frame);
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      ByteDepthwiseRow row = planned_;
      row.sums = {sums_.in(scratch), stride_};
      const Range share = Range{0, all_rows_}.part(task, tasks_);
      for (Index i = share.begin; i < share.end; ++i) {
        const Byte* const image = frame.at<Byte>(input_) + i / rows_.output * input_.strides[0];
        for (Index tap = 0; tap < 3; ++tap) {
          const Index y = position_of(rows_, i % rows_.output, tap);
          row.inputs[tap] = {padding_.data(), 0};
          if (y >= 0 && y < rows_.input)
            row.inputs[tap] = {image + y * input_.strides[2], input_stride_};
        }
        bytes_.depthwise(row);
        bytes_.requantize(row.sums, to.moved(i * row.extent.rows, 0), row.extent);
      }
    });
  }

 private:
  const ByteKernels& bytes_;
  View input_;
  Index input_stride_;
  WindowAxis rows_;
  Index all_rows_;  ///< Of the output, through the batch.
  Index tasks_;
  Index stride_;  ///< Of a pixel in floats.
  std::vector<float> weights_;
  std::vector<Byte> padding_;  ///< One pixel.
  ByteDepthwiseRow planned_;
  Slot<float> sums_;
  ByteDestination to_;
};

}  // namespace

bool is_small_depthwise(const QuantizedProblem& problem) {
  const WindowAxis& columns = problem.columns;
  return problem.is_depthwise() && problem.rows.kernel == 3 && columns.kernel == 3 &&
         columns.stride <= 2 && columns.dilation == 1;
}

std::unique_ptr<CpuKernel> compile_small_depthwise(const Target& target, const Node& node) {
  return std::make_unique<SmallDepthwise>(target, node, QuantizedProblem::of(node).value());
}

}  // namespace tercel::cpu
