// Each output row blends two input rows, and then pairs of pixels within that blend.

#include "ops/resample.h"

#include "cpu/layers/layer.h"

namespace tercel::cpu {
namespace {

class ResampleLayer final : public Layer {
 public:
  ResampleLayer(const Target& target, const Node& node, ScratchPlan& plan)
      : micro_(target.micro),
        op_(*node.as<Resample>()),
        input_row_{node.input(0)->shape()[3], node.input(0)->shape()[1]},
        blended_(plan.reserve(input_row_.rows * input_row_.columns)) {
    division = {.block_units = node.output()->shape()[0] * std::ssize(op_.rows),
                .unit_cost = std::ssize(op_.columns) * ceil_div(input_row_.columns, 4)};
  }

  std::string name() const override { return "resample"; }

  Range input_rows(Range rows) const override {
    return {op_.rows[rows.begin].low, op_.rows[rows.end - 1].high + 1};
  }

  void compute(const Source& from, const Destination& to, Range rows, Range /*slices*/,
               Scratch scratch) const override {
    const Index height = std::ssize(op_.rows);
    const Index width = std::ssize(op_.columns);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const ResampleTap& tap = op_.rows[row % height];
      Rows<const float> input{from.row(row / height, tap.low), from.pixel_stride};
      if (tap.fraction != 0) {
        const Rows<float> blended{blended_.in(scratch), input_row_.columns};
        micro_.blend(tap.fraction, input, {from.row(row / height, tap.high), from.pixel_stride},
                     blended, input_row_);
        input = blended;
      }
      micro_.resample(op_.columns.data(), input, moved(to, row * width).output,
                      {width, input_row_.columns});
    }
  }

 private:
  const Microkernels& micro_;
  Resample op_;
  Extent input_row_;  ///< Pixels and channels.
  Slot<float> blended_;
};

}  // namespace

std::unique_ptr<Layer> make_resample(const Target& target, const Node& node, ScratchPlan& plan) {
  return std::make_unique<ResampleLayer>(target, node, plan);
}

}  // namespace tercel::cpu
