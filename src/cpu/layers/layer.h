#pragma once

// A layer turns images into images: a convolution, a linear layer, a pool or a resampling. It
// computes whatever part of its output it is asked for, and leaves to its caller whether the parts
// are spread over threads or passed on to the next layer while they are still in cache.

#include "cpu/kernel.h"
#include "runtime/conv_problem.h"

namespace tercel::cpu {

/// The images that a layer reads.
struct Source {
  const float* data = nullptr;
  Index image_stride = 0;
  Index row_stride = 0;
  Index pixel_stride = 0;
  Index channel_stride = 1;  ///< Only a first layer takes any other.

  /// If not zero, `data` is a ring that holds just this many rows, and began with `first_row`.
  Index ring_rows = 0;
  Index first_row = 0;

  const float* row(Index image, Index y) const {
    return data + image * image_stride +
           (ring_rows > 0 ? (y - first_row) % ring_rows : y) * row_stride;
  }
};

/// `to` from one of its pixels and channels on.
inline Destination moved(Destination to, Index pixel, Index channel = 0) {
  to.output.data = to.output[pixel] + channel;
  if (to.residual.data != nullptr) to.residual.data = to.residual[pixel] + channel;
  return to;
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

/// The input positions, padding included, under the windows of `outputs`.
inline Range reach(const WindowAxis& axis, Range outputs) {
  return {outputs.begin * axis.stride - axis.pad_begin,
          (outputs.end - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1 - axis.pad_begin};
}

/// The taps of the window of `output` that fall within `positions`.
inline Range taps_within(const WindowAxis& axis, Index output, Range positions) {
  const Index start = output * axis.stride - axis.pad_begin;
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
std::unique_ptr<Layer> make_few_pixels(const Target& target, const ConvProblem& problem);

std::unique_ptr<Layer> make_depthwise(const Target& target, const ConvProblem& problem,
                                      ScratchPlan& plan);
std::unique_ptr<Layer> make_pool(const Target& target, const Node& node, ScratchPlan& plan);
std::unique_ptr<Layer> make_resample(const Target& target, const Node& node, ScratchPlan& plan);

}  // namespace tercel::cpu
