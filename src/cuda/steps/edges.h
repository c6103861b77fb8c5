#pragma once

// The table behind EdgeCorrections.

#include "cuda/kernels/layer.h"
#include "runtime/quantized_problem.h"

namespace tercel::cuda {

Margins margins_of(const WindowAxis& axis);

/// [kind of row][kind of column][channel]: the input's zero times the weights that lie on padding.
std::vector<int> sums_over_padding(const QuantizedProblem& problem);

}  // namespace tercel::cuda
