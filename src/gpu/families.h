#pragma once

// Which nodes a GPU runs, and with which family of kernels.

#include <optional>

#include "runtime/backend.h"
#include "runtime/quantized_problem.h"

namespace tercel::gpu {

/// A back end switches over these, so none compiles until it has kernels for a new one.
enum class Family : std::uint8_t {
  none,
  layer,  ///< Conv, QuantizedConv and Linear.
  pointwise,
  integers,
  accumulate,
  gather,
  scatter,
  rank,
  sample,  ///< Sample and RoiAlign.
  fit_grid,
  along_axis,
  resample,
  pool,
  matmul,
  attention,
  select_boxes,
};

Family family_of(const Node& node);

inline bool is_layer(const Node& node) { return family_of(node) == Family::layer; }

/// A layer on floats is one with no grids. Nothing if its weights are not constant.
std::optional<QuantizedProblem> problem_of(const Node& layer);

/// Whether the largest of some sums is still the largest after this, so that a pool may come first.
bool keeps_order(const Unary& activation);

/// Fails if a tensor is too large for kernels, which count elements in 32 bits.
void expect_within_reach(Chain chain);

}  // namespace tercel::gpu
