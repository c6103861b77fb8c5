#pragma once

// The ways in which a tile's input can reach shared memory on Hopper.

#include <array>
#include <optional>

#include "cuda/kernels/hopper/conv.h"
#include "runtime/conv_problem.h"

namespace tercel::cuda::hopper {

struct InputPlan {
  enum class Kind : std::uint8_t {
    matrix,  ///< Streamed as it lies, for a 1x1 layer.
    taps,    ///< Streamed a tap at a time.
    row,     ///< With a halo, as one long row.
    patch,   ///< With a halo, in patches.
  };

  Kind kind = Kind::matrix;
  int pixel_tiles = 0;
  int stage_bytes = 0;
  int box_width = 0;  ///< Pixels in one load.
  int box_height = 1;
  Patches patches{};

  bool has_halo() const { return kind == Kind::row || kind == Kind::patch; }
  const char* name() const;
};

/// For tiles of `rows` rows, if the layer allows it.
std::optional<InputPlan> plan_streaming(const ConvProblem& problem, const WeightLayout& layout,
                                        int rows);
std::optional<InputPlan> plan_row(const ConvProblem& problem, const WeightLayout& layout, int rows);
std::optional<InputPlan> plan_patches(const ConvProblem& problem, const WeightLayout& layout,
                                      int rows, bool pools);

/// Has the driver describe `input` for the copy engine.
TensorMap encode_map(const InputPlan& plan, const ConvProblem& problem, const WeightLayout& layout,
                     const Pixels& input);

}  // namespace tercel::cuda::hopper
