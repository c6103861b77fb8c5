#pragma once

#include <optional>
#include <vector>

#include "base/tensor.h"

namespace tercel::fusion {

/// Weight i of filter k is (steps[k][i] + offsets[k]) * scales[k].
struct IntegerFilters {
  std::vector<std::int8_t> steps;
  std::vector<float> offsets;  ///< Whole numbers. Zeros, unless the weights had zero points.
  std::vector<float> scales;
};

/// Finds the 8-bit integers that f32 weights were made from, if there are any. Looking at the
/// values alone makes it irrelevant how a model spells them, and what has been folded into them
/// since.
std::optional<IntegerFilters> find_integer_filters(const Tensor& weights);

}  // namespace tercel::fusion
