// Layers with little arithmetic gain from bytes only in memory. So they run their floating-point
// kernels, on a ring of widened rows that stays in the cache.

#include "cpu/layers/layer.h"
#include "cpu/quantized/kernels.h"

namespace tercel::cpu {
namespace {

/// Selecting among bytes needs no scale.
constexpr Grids as_they_are{.input = {1, 0}, .output = {1, 0}};

class ThroughFloats final : public CpuKernel {
 public:
  ThroughFloats(const Target& target, const Node& node, const std::optional<QuantizedProblem>& conv)
      : micro_(target.micro),
        bytes_(target.bytes),
        input_(node.input(0)->view.value()),
        input_stride_(pixel_stride(node, *node.input(0))),
        shape_(node.output()->shape()),
        input_grid_(conv ? conv->grids.input : as_they_are.input),
        to_(node, conv ? conv->epilogue : Epilogue(), conv ? conv->grids : as_they_are,
            std::vector<float>(shape_[1], input_grid_.scale),
            conv ? conv->bias.to_vector<float>() : std::vector<float>(shape_[1])),
        stride_(spread_stride(round_up(shape_[1], target.micro.lanes))) {
    if (conv) {
      ConvProblem problem = conv->in_floats();
      problem.epilogue = {};
      problem.bias = Tensor(problem.bias.type());
      layer_ = make_depthwise(target, problem, scratch_plan);
    } else {
      layer_ = make_resample(target, node, scratch_plan);
    }
    for (Index y = 0; y < shape_[2]; ++y) ring_rows_ = std::max(ring_rows_, rows_under(y).size());
    ring_ = scratch_plan.reserve(ring_rows_ * input_.shape[3] * stride_);
    row_ = scratch_plan.reserve(shape_[3] * stride_);
    // Neighbouring strips convert some rows twice, so there are no more than threads.
    const Index wanted = task_count(target, shape_[0] * shape_[2], element_count(input_.shape));
    strips_ = std::min(ceil_div(std::min(wanted, target.threads), shape_[0]), shape_[2]);
  }

  std::string name() const override { return layer_->name() + " on bytes"; }

  void run(const Frame& frame) const override {
    frame.for_each(shape_[0] * strips_, [&](Index task, Scratch scratch) {
      run_strip(frame, task / strips_, Range{0, shape_[2]}.part(task % strips_, strips_), scratch);
    });
  }

 private:
  Range rows_under(Index y) const {
    const Range rows = layer_->input_rows({y, y + 1});
    return {std::max<Index>(rows.begin, 0), std::min(rows.end, input_.shape[2])};
  }

  void run_strip(const Frame& frame, Index image, Range rows, Scratch scratch) const {
    const Extent input_row{input_.shape[3], shape_[1]};
    const Extent output_row{shape_[3], shape_[1]};
    const Source ring{.data = ring_.in(scratch),
                      .row_stride = input_row.rows * stride_,
                      .pixel_stride = stride_,
                      .ring_rows = ring_rows_};
    const Rows<float> sums{row_.in(scratch), stride_};
    const Requantization to = to_.in(frame);
    Range held;
    for (Index y = rows.begin; y < rows.end; ++y) {
      const Range needed = rows_under(y);
      for (Index row = needed.begin; row < needed.end; ++row) {
        if (row >= held.begin && row < held.end) continue;
        const Byte* first =
            frame.at<Byte>(input_) + image * input_.strides[0] + row * input_.strides[2];
        micro_.widen(input_grid_.zero, {first, input_stride_},
                     {const_cast<float*>(ring.row(0, row)), stride_}, input_row);
      }
      held = needed;
      const Destination in_row{.output = {sums[-y * output_row.rows], stride_}, .is_cached = true};
      layer_->compute(ring, in_row, {y, y + 1}, {0, 1}, scratch);
      bytes_.requantize(sums, to.moved((image * shape_[2] + y) * output_row.rows, 0), output_row);
    }
  }

  const Microkernels& micro_;
  const ByteKernels& bytes_;
  View input_;
  Index input_stride_;
  Shape shape_;  ///< Of the output.
  Grid input_grid_;
  ByteDestination to_;
  Index stride_;  ///< Of a pixel in floats.
  std::unique_ptr<Layer> layer_;
  Index ring_rows_ = 1;
  Slot<float> ring_;
  Slot<float> row_;
  Index strips_;  ///< In one image.
};

}  // namespace

std::unique_ptr<CpuKernel> compile_through_floats(const Target& target, const Node& node) {
  return std::make_unique<ThroughFloats>(target, node, QuantizedProblem::of(node));
}

}  // namespace tercel::cpu
