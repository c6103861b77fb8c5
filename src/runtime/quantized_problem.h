#pragma once

#include "ops/grid.h"
#include "runtime/conv_problem.h"

namespace tercel {

/// A QuantizedConv as kernels see it. They multiply the input's bytes as they are, and take the
/// share of its zero off with the bias.
struct QuantizedProblem : ConvProblem {
  Grids grids;
  std::vector<float> filter_scales;

  static std::optional<QuantizedProblem> of(const Node& node);

  /// The same layer with floating-point weights, for an input that has been dequantised.
  ConvProblem in_floats() const;

  /// Each output is `scale * sum + shift`, where the sum is over a whole window of raw bytes.
  struct Calibration {
    std::vector<float> scales;
    std::vector<float> shifts;
  };
  Calibration calibration() const;
};

}  // namespace tercel
