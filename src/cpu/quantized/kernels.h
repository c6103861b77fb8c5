#pragma once

// The kernels for layers on bytes, each in a file of its name.

#include "cpu/kernel.h"
#include "runtime/quantized_problem.h"

namespace tercel::cpu {

/// For a QuantizedConv that is not depthwise.
std::unique_ptr<CpuKernel> compile_integer_conv(const Target& target, const Node& node);

/// The same by Winograd's method, or null where that would be slower or not exact.
std::unique_ptr<CpuKernel> compile_integer_winograd(const Target& target, const Node& node,
                                                    const QuantizedProblem& problem);

/// Whether a QuantizedConv takes its input with any strides, as a picture comes.
inline bool reads_planes(const QuantizedProblem& problem) {
  return problem.in_channels <= 4 && problem.groups == 1;
}

/// For the 3x3 depthwise layers of which mobile networks are made.
bool is_small_depthwise(const QuantizedProblem& problem);
std::unique_ptr<CpuKernel> compile_small_depthwise(const Target& target, const Node& node);

std::unique_ptr<CpuKernel> compile_byte_pool(const Target& target, const Node& node);

/// For the other depthwise layers, and resampling.
std::unique_ptr<CpuKernel> compile_through_floats(const Target& target, const Node& node);

/// A node's output and residual, as micro-kernels take them.
class ByteDestination {
 public:
  /// `scales` and `shifts` have an element for each channel.
  ByteDestination(const Node& node, Epilogue epilogue, Grids grids, std::vector<float> scales,
                  std::vector<float> shifts);

  Requantization in(const Frame& frame) const;

 private:
  View output_;
  std::optional<View> residual_;
  std::vector<float> scales_;
  std::vector<float> shifts_;
  Requantization planned_;  ///< Without its addresses.
};

/// The same for the integer sums of a product, whose input's grid may be found while running.
class ProductDestination {
 public:
  /// The product's inputs have had `input_bias` taken off.
  ProductDestination(const Node& node, const QuantizedProblem& problem, int input_bias,
                     ScratchPlan& plan);

  /// How many grids share the batch.
  static Index grid_count(const Node& node);

  struct ForImage {
    Requantization to;
    int input_zero;
  };

  /// For one image of `problem`. The result may point into the scratch.
  ForImage in(const Frame& frame, Index image, Scratch scratch) const;

 private:
  /// Only integers are added to the sums, so the result is the same whatever the `input_bias`.
  void calibrate(const Grid& input, float* scales, std::int32_t* corrections) const;

  ByteDestination to_;
  Index images_;
  Index area_;  ///< Of an output image.
  int input_bias_;
  Grid input_;
  std::optional<View> found_scales_;
  std::optional<View> found_zeros_;
  std::vector<float> filter_scales_;
  std::vector<std::int32_t> filter_totals_;

  // In members for a grid that is known, and else in the scratch.
  std::vector<float> scales_;
  std::vector<std::int32_t> corrections_;
  Slot<float> scratch_scales_;
  Slot<std::int32_t> scratch_corrections_;
};

/// Calls `visit` with a span of the weights, as the integers that they are.
template <class Visit>
auto visit_weights(const QuantizedProblem& problem, Visit visit) {
  return problem.weights.dtype() == DType::i8 ? visit(problem.weights.values<std::int8_t>())
                                              : visit(problem.weights.values<std::int16_t>());
}

std::unique_ptr<CpuKernel> compile_fit_grid(const Target& target, const Node& node);

}  // namespace tercel::cpu
