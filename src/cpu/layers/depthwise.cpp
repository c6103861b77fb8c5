#include "cpu/layers/layer.h"
#include "cpu/layers/weights.h"

namespace tercel::cpu {
namespace {

class Depthwise final : public Layer {
 public:
  Depthwise(const Target& target, const ConvProblem& problem, ScratchPlan& plan)
      : micro_(target.micro),
        rows_(problem.rows),
        columns_(problem.columns),
        channels_(problem.in_channels),
        phases_(columns_.stride == 1 ? columns_.dilation : 1),
        tap_stride_(spread_stride(round_up(channels_, micro_.lanes))),
        input_rows_(plan.reserve<const float*>(rows_.kernel)),
        bias_(padded_bias(micro_, problem)),
        weights_(target, problem, "depthwise", problem.taps() * tap_stride_, [&](float* packed) {
          transpose_filters(micro_, problem, {0, channels_}, {packed, tap_stride_});
        }) {
    division = {.block_units = problem.batch * rows_.output,
                .unit_cost = ceil_div(columns_.output * channels_ * problem.taps(), micro_.lanes)};
  }

  std::string name() const override { return "depthwise"; }
  Range input_rows(Range rows) const override { return reach(rows_, rows); }

  void compute(const Source& from, const Destination& to, Range rows, Range /*slices*/,
               Scratch scratch) const override {
    const float** inputs = input_rows_.in(scratch);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index y = row % rows_.output;
      const Range taps = taps_within(rows_, y, {0, rows_.input});
      for (Index tap = taps.begin; tap < taps.end; ++tap) {
        inputs[tap] = from.row(row / rows_.output, position_of(rows_, y, tap));
      }
      const Destination pixels = moved(to, row * columns_.output);
      for (Index phase = 0; phase < std::min(phases_, columns_.output); ++phase) {
        convolve_phase({inputs, from.pixel_stride}, taps, phase, in_registers(pixels));
      }
      finish_in_memory(micro_, pixels, {columns_.output, channels_});
    }
  }

 private:
  struct InputRows {
    const float** starts;  ///< For each row of the filter.
    Index pixel_stride;
  };

  /// Every `phases_`th pixel of an output row, from the pixel `phase` on.
  void convolve_phase(InputRows input, Range taps, Index phase, Destination to) const {
    const Index start = position_of(columns_, phase, 0);
    const Index first_column = (start % phases_ + phases_) % phases_;
    to = moved(to, phase);
    to.output.stride *= phases_;
    to.residual.stride *= phases_;
    micro_.depthwise(
        {.input_rows = input.starts + taps.begin,
         .start = first_column * input.pixel_stride,
         .pixel_stride = phases_ * input.pixel_stride,
         .filter_rows = taps.size(),
         .filter_columns = columns_.kernel,
         .stride = columns_.stride,
         .dilation = columns_.dilation / phases_,
         .padding = (first_column - start) / phases_,
         .input_width = ceil_div(columns_.input - first_column, phases_),
         .output_width = ceil_div(columns_.output - phase, phases_),
         .channels = channels_,
         .weights = {weights_.begin() + taps.begin * columns_.kernel * tap_stride_, tap_stride_},
         .bias = bias_.data(),
         .to = to});
  }

  const Microkernels& micro_;
  WindowAxis rows_;
  WindowAxis columns_;
  Index channels_;
  Index phases_;  ///< A dilated row is this many interleaved rows without dilation.
  Index tap_stride_;
  Slot<const float*> input_rows_;
  std::vector<float> bias_;
  Packed weights_;
};

}  // namespace

std::unique_ptr<Layer> make_depthwise(const Target& target, const ConvProblem& problem,
                                      ScratchPlan& plan) {
  return std::make_unique<Depthwise>(target, problem, plan);
}

}  // namespace tercel::cpu
