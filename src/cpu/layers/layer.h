#pragma once

// A layer turns images into images: a convolution, a linear layer, a pool or a resampling. It
// computes whatever part of its output it is asked for, and leaves to its caller whether the parts
// are spread over threads or passed on to the next layer while they are still in cache.

#include "cpu/destination.h"
#include "cpu/kernel.h"
#include "runtime/conv_problem.h"

namespace tercel::cpu {

/// Convolutions and resamplings of so few channels read them with any strides, as a picture comes.
inline constexpr Index thin_channels = 4;

/// The images that a layer reads.
struct Source {
  const float* data = nullptr;
  Index image_stride = 0;
  Index row_stride = 0;
  Index pixel_stride = 0;
  Index channel_stride = 1;  ///< Any other only for `thin_channels`.

  /// If not zero, `data` is a ring that holds just this many rows, and began with `first_row`.
  Index ring_rows = 0;
  Index first_row = 0;

  const float* row(Index image, Index y) const {
    return data + image * image_stride +
           (ring_rows > 0 ? (y - first_row) % ring_rows : y) * row_stride;
  }
};

/// Has `lookahead` fetch some channels of the outputs and residuals of `pixels`.
inline void look_ahead(Lookahead& lookahead, const Destination& to, Range pixels, Range channels) {
  const Destination next = moved(to, pixels.begin, channels.begin);
  const auto add = [&](Rows<const float> rows) {
    lookahead.add(rows.data, rows.stride, pixels.size(), channels.size());
  };
  if (!to.is_cached) add(next.output);
  if (to.residual.data != nullptr) add(next.residual);
}

/// The same for input pixels, numbered through the batch.
inline void look_ahead(Lookahead& lookahead, const Source& from, Range pixels, Index channels) {
  if (from.ring_rows > 0) return;
  lookahead.add(from.data + pixels.begin * from.pixel_stride, from.pixel_stride, pixels.size(),
                channels);
}

/// How a layer's output divides. Units (pixels, tiles or rows) are numbered through the batch in
/// row-major order, and slices are groups of channels.
struct Division {
  Index units_per_strip = 1;  ///< A strip is the fewest whole rows that are whole units.
  Index strip_rows = 1;
  Index block_units = 1;  ///< The most that one call may compute, and the most efficient.
  Index slices = 1;
  Index unit_cost = 1;  ///< About the cycles that a unit takes.
};

class Layer {
 public:
  virtual ~Layer() = default;

  virtual std::string name() const = 0;

  /// The input rows, padding included, that these output rows read.
  virtual Range input_rows(Range rows) const = 0;

  /// `to` has a row for each pixel of the batch.
  virtual void compute(const Source& from, const Destination& to, Range units, Range slices,
                       Scratch scratch) const = 0;

  Division division;
};

/// A stride for rows of `size` floats that keeps neighbouring rows in different sets of the cache.
inline Index spread_stride(Index size) { return size % 256 == 0 ? size + 16 : size; }

/// The input position that one tap of the window of `output` reads.
inline Index position_of(const WindowAxis& axis, Index output, Index tap) {
  return output * axis.stride - axis.pad_begin + tap * axis.dilation;
}

/// The input positions, padding included, under the windows of `outputs`.
inline Range reach(const WindowAxis& axis, Range outputs) {
  return {position_of(axis, outputs.begin, 0),
          position_of(axis, outputs.end - 1, axis.kernel - 1) + 1};
}

/// The taps of the window of `output` that fall within `positions`.
inline Range taps_within(const WindowAxis& axis, Index output, Range positions) {
  const Index start = position_of(axis, output, 0);
  const auto taps_before = [&](Index position) {
    return std::min(ceil_div(std::max<Index>(position - start, 0), axis.dilation), axis.kernel);
  };
  return {taps_before(positions.begin), taps_before(positions.end)};
}

// Each kind of layer is in a file of its name, and reserves its scratch in `plan`.

/// `planar` is for an input whose channels are not adjacent.
std::unique_ptr<Layer> make_direct(const Target& target, const ConvProblem& problem, bool planar,
                                   ScratchPlan& plan);

/// These give null for a problem that they do not suit.
std::unique_ptr<Layer> make_winograd(const Target& target, const ConvProblem& problem,
                                     ScratchPlan& plan);
std::unique_ptr<Layer> make_few_pixels(const Target& target, const ConvProblem& problem,
                                       ScratchPlan& plan);
std::unique_ptr<Layer> make_narrow_groups(const Target& target, const ConvProblem& problem,
                                          ScratchPlan& plan);

std::unique_ptr<Layer> make_depthwise(const Target& target, const ConvProblem& problem,
                                      ScratchPlan& plan);
std::unique_ptr<Layer> make_pool(const Target& target, const Node& node, ScratchPlan& plan);
std::unique_ptr<Layer> make_resample(const Target& target, const Node& node, ScratchPlan& plan);

}  // namespace tercel::cpu
