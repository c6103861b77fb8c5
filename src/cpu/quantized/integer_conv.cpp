// Convolution as a product of integers whose rows are output pixels. As in layers/direct.cpp, the
// product finds the windows through offsets, in the input itself or in a padded copy of a few rows.

#include "base/text.h"
#include "cpu/quantized/byte_multiplier.h"
#include "cpu/quantized/kernels.h"
#include "cpu/quantized/work_split.h"
#include "ops/conv.h"

namespace tercel::cpu {
namespace {

/// A 1x1 layer needs no rows: all that shares a grid is one image, a pixel wide.
QuantizedProblem without_rows(QuantizedProblem problem, bool planar, Index grids) {
  if (!problem.is_one_by_one() || planar) return problem;
  const Index pixels = problem.output_pixels() / grids;
  problem.rows = {.input = pixels, .output = pixels};
  problem.columns = {};
  problem.batch = grids;
  return problem;
}

/// Enough pixels that streaming the weights costs little, and no more than stay in the L2 cache.
Index pixels_in_block(const ConvProblem& problem) {
  const Index pixels =
      std::clamp<Index>((192 << 10) / (problem.in_channels + problem.out_channels), 96, 768);
  return std::min(std::max(pixels, 2 * problem.columns.output),
                  problem.rows.output * problem.columns.output);
}

class IntegerConv final : public CpuKernel {
 public:
  IntegerConv(const Target& target, const Node& node, const QuantizedProblem& problem, bool planar)
      : multiplier_(make_byte_multiplier(target, problem)),
        windows_(target.bytes, multiplier_->spelling(), problem,
                 node.input(data_input)->view.value(), planar, pixels_in_block(problem),
                 scratch_plan),
        to_(node, problem, multiplier_->spelling().input_bias, scratch_plan) {
    multiplier_->pack(target, problem, windows_, pixels_in_block(problem), scratch_plan);
    split_ = split_work(target, problem, problem.rows.output * problem.columns.output,
                        pixels_in_block(problem), multiplier_->slices());
  }

  std::string name() const override { return text("integers ({})", multiplier_->name()); }

  void run(const Frame& frame) const override {
    frame.for_each(split_.tasks(), [&](Index task, Scratch scratch) {
      const auto [image, pixels, slices] = split_[task];
      const auto [to, zero] = to_.in(frame, image, scratch);
      multiplier_->multiply(windows_.locate(frame, image, pixels, zero, scratch),
                            to.moved(pixels.begin, 0), slices, scratch);
    });
  }

 private:
  std::unique_ptr<ByteMultiplier> multiplier_;
  Windows windows_;
  ProductDestination to_;
  WorkSplit split_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_integer_conv(const Target& target, const Node& node) {
  const QuantizedProblem problem = QuantizedProblem::of(node).value();
  const bool planar = !pixel_stride(node.input(data_input)->view.value(), 1);
  if (auto kernel = compile_integer_winograd(target, node, problem)) return kernel;
  return std::make_unique<IntegerConv>(
      target, node, without_rows(problem, planar, ProductDestination::grid_count(node)), planar);
}

}  // namespace tercel::cpu
