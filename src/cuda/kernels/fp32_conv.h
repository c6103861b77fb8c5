#pragma once

// Convolution in true FP32, for any geometry. The grid is (pixel tiles x groups,
// column tiles of a group).

#include "cuda/kernels/fp32_tile.h"
#include "cuda/kernels/layer.h"

namespace tercel::cuda {

inline constexpr int fp32_conv_rows[] = {16, 64, 128};

struct Fp32ConvArguments {
  Layer layer;
  Images input;
  Divisor group_inputs;
  int group_outputs;
  Divisor groups;
};

Entry<Fp32ConvArguments> fp32_conv(int rows);

}  // namespace tercel::cuda
