// Each output row blends two input rows, and then pairs of pixels within that blend.

#include "ops/resample.h"

#include <array>

#include "cpu/layers/layer.h"
#include "cpu/layers/row_pair.h"

namespace tercel::cpu {
namespace {

Range rows_read(const Resample& op, Range rows) {
  return {op.rows[rows.begin].low, op.rows[rows.end - 1].high + 1};
}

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

  Range input_rows(Range rows) const override { return rows_read(op_, rows); }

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

template <Index Channels, bool Blends>
void resample_pixels(std::span<const ResampleTap> taps, Strided from, Rows<float> to) {
  for (const auto [low, high, fraction] : taps) {
#pragma GCC unroll 4
    for (Index channel = 0; channel < Channels; ++channel) {
      const float* line = from.data + channel * from.column_stride;
      const float near = line[low * from.row_stride];
      to.data[channel] = !Blends || fraction == 0
                             ? near
                             : near * (1 - fraction) + line[high * from.row_stride] * fraction;
    }
    to.data = to[1];
  }
}

using ResamplePixels = void (*)(std::span<const ResampleTap>, Strided, Rows<float>);

template <bool Blends>
constexpr std::array<ResamplePixels, thin_channels> by_channels{
    resample_pixels<1, Blends>, resample_pixels<2, Blends>, resample_pixels<3, Blends>,
    resample_pixels<4, Blends>};

ResamplePixels loop_for(std::span<const ResampleTap> taps, Index channels) {
  const bool blends = std::ranges::any_of(taps, [](auto tap) { return tap.fraction != 0; });
  return (blends ? by_channels<true> : by_channels<false>)[channels - 1];
}

/// For pixels that would fill little of a vector, in any layout. Input rows are resampled first, an
/// element at a time, and each serves all the output rows that blend it. Where that is only one,
/// rows of planes are blended first, which vectors can do.
class ThinResample final : public Layer {
 public:
  ThinResample(const Target& target, const Node& node, ScratchPlan& plan)
      : micro_(target.micro),
        op_(*node.as<Resample>()),
        row_{std::ssize(op_.columns), node.input(0)->shape()[1]},
        resample_pixels_(loop_for(op_.columns, row_.columns)),
        shrinks_(node.input(0)->shape()[2] >= 2 * std::ssize(op_.rows)),
        planes_{row_.columns, node.input(0)->shape()[3]},
        resampled_(plan.reserve(2 * row_.rows * row_.columns)),
        blended_(plan.reserve(shrinks_ ? planes_.rows * planes_.columns : 0)) {
    division = {.block_units = node.output()->shape()[0] * std::ssize(op_.rows),
                .unit_cost = row_.rows * row_.columns};
  }

  std::string name() const override { return "resample"; }
  Range input_rows(Range rows) const override { return rows_read(op_, rows); }

  void compute(const Source& from, const Destination& to, Range rows, Range /*slices*/,
               Scratch scratch) const override {
    const Index height = std::ssize(op_.rows);
    RowPair held({resampled_.in(scratch), row_.columns}, row_.rows);
    const auto make = [&](const float* source, Rows<float> row) {
      resample_row(from, source, row);
    };
    for (Index row = rows.begin; row < rows.end; ++row) {
      const ResampleTap& tap = op_.rows[row % height];
      const Rows<float> output = moved(to, row * row_.rows).output;
      if (tap.fraction != 0 && shrinks_ && from.pixel_stride == 1) {
        const Rows<float> blended{blended_.in(scratch), planes_.columns};
        micro_.blend(tap.fraction, {from.row(row / height, tap.low), from.channel_stride},
                     {from.row(row / height, tap.high), from.channel_stride}, blended, planes_);
        resample_row({.pixel_stride = 1, .channel_stride = blended.stride}, blended.data, output);
        continue;
      }
      const Rows<const float> upper = held.upper(from.row(row / height, tap.low), make);
      if (tap.fraction == 0) {
        micro_.copy({upper.data, upper.stride}, output, row_);
      } else {
        micro_.blend(tap.fraction, upper, held.lower(from.row(row / height, tap.high), make),
                     output, row_);
      }
    }
  }

 private:
  void resample_row(const Source& from, const float* source, Rows<float> to) const {
    resample_pixels_(op_.columns, {source, from.pixel_stride, from.channel_stride}, to);
  }

  const Microkernels& micro_;
  Resample op_;
  Extent row_;  ///< The pixels and channels of the output.
  ResamplePixels resample_pixels_;
  bool shrinks_;
  Extent planes_;  ///< The channels and pixels of an input row.
  Slot<float> resampled_;
  Slot<float> blended_;
};

}  // namespace

std::unique_ptr<Layer> make_resample(const Target& target, const Node& node, ScratchPlan& plan) {
  if (node.input(0)->shape()[1] <= thin_channels)
    return std::make_unique<ThinResample>(target, node, plan);
  return std::make_unique<ResampleLayer>(target, node, plan);
}

}  // namespace tercel::cpu
