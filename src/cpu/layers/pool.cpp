#include "ops/pool.h"

#include <limits>

#include "cpu/layers/layer.h"

namespace tercel::cpu {
namespace {

/// Which taps of a window read the image, and how many take part, the declared padding included.
struct Coverage {
  Range taps;
  Index counted;

  Coverage(const WindowAxis& axis, Index output, bool pads_are_zeros)
      : taps(taps_within(axis, output, {0, axis.input})),
        counted(pads_are_zeros
                    ? taps_within(axis, output, {-axis.pad_begin, axis.input + axis.pad_end}).size()
                    : taps.size()) {}

  bool operator==(const Coverage&) const = default;
};

class PoolLayer final : public Layer {
 public:
  PoolLayer(const Target& target, const Node& node, ScratchPlan& plan)
      : micro_(target.micro),
        averages_(node.as<Pool>()->kind == PoolKind::average),
        pads_are_zeros_(node.as<Pool>()->pads_are_zeros),
        channels_(node.output()->shape()[1]) {
    const std::vector<WindowAxis> axes = node.as<Pool>()->window.resolve(node.input(0)->shape());
    rows_ = axes[0];
    columns_ = axes[1];
    input_rows_ = plan.reserve<const float*>(rows_.kernel);
    for (Index x = 0; x < columns_.output; ++x) {
      const Coverage coverage(columns_, x, pads_are_zeros_);
      if (runs_.empty() || runs_.back().coverage != coverage) runs_.push_back({{x, x}, coverage});
      ++runs_.back().outputs.end;
    }
    is_separable_ =
        rows_.kernel * columns_.kernel > (rows_.kernel + 1) * columns_.stride + columns_.kernel + 2;
    pooled_columns_ = plan.reserve(is_separable_ ? columns_.input * spread_stride(channels_) : 0);
    division = {.block_units = node.output()->shape()[0] * rows_.output,
                .unit_cost = ceil_div(columns_.output * channels_ * tap_count(axes), micro_.lanes)};
  }

  std::string name() const override { return "pool"; }
  Range input_rows(Range rows) const override { return reach(rows_, rows); }

  void compute(const Source& from, const Destination& to, Range rows, Range /*slices*/,
               Scratch scratch) const override {
    const float neutral = averages_ ? 0 : -std::numeric_limits<float>::infinity();
    const float** inputs = input_rows_.in(scratch);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index y = row % rows_.output;
      const Coverage down(rows_, y, pads_are_zeros_);
      for (Index tap = down.taps.begin; tap < down.taps.end; ++tap) {
        inputs[tap] = from.row(row / rows_.output, position_of(rows_, y, tap));
      }
      Index stride = from.pixel_stride;
      Range taps = down.taps;
      if (is_separable_) {
        // Pooling down the columns first leaves one row for the windows to slide over.
        const Rows<float> pooled{pooled_columns_.in(scratch), spread_stride(channels_)};
        micro_.pool({.input_rows = inputs + taps.begin,
                     .window_stride = stride,
                     .window = {taps.size(), 1},
                     .output = pooled,
                     .extent = {columns_.input, channels_},
                     .averages = averages_,
                     .initial = neutral});
        stride = pooled.stride;
        inputs[0] = pooled.data;
        taps = {0, 1};
      }
      for (const auto& [outputs, across] : runs_) {
        const Index left = position_of(columns_, outputs.begin, across.taps.begin);
        const Index counted = down.counted * across.counted;
        const bool has_zeros = counted > down.taps.size() * across.taps.size();
        micro_.pool({.input_rows = inputs + taps.begin,
                     .start = left * stride,
                     .window_stride = columns_.stride * stride,
                     .tap_stride = columns_.dilation * stride,
                     .window = {taps.size(), across.taps.size()},
                     .output = moved(to, row * columns_.output + outputs.begin).output,
                     .extent = {outputs.size(), channels_},
                     .averages = averages_,
                     .initial = has_zeros ? 0 : neutral,
                     .scale = 1 / static_cast<float>(std::max<Index>(counted, 1))});
      }
    }
  }

 private:
  /// Neighbouring output columns whose windows are covered alike.
  struct Run {
    Range outputs;
    Coverage coverage;
  };

  const Microkernels& micro_;
  bool averages_;
  bool pads_are_zeros_;
  Index channels_;
  WindowAxis rows_;
  WindowAxis columns_;
  std::vector<Run> runs_;
  bool is_separable_;
  Slot<float> pooled_columns_;
  Slot<const float*> input_rows_;
};

}  // namespace

std::unique_ptr<Layer> make_pool(const Target& target, const Node& node, ScratchPlan& plan) {
  return std::make_unique<PoolLayer>(target, node, plan);
}

}  // namespace tercel::cpu
