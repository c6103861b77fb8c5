#include "cuda/kernels/fit_grid.h"
#include "cuda/kernels/strided.cuh"

namespace tercel::cuda {
namespace {

/// 0 for what is negative. NaN comes out on top.
__device__ unsigned bits_above_zero(float x) { return x <= 0 ? 0 : __float_as_uint(fabsf(x)); }

__global__ void __launch_bounds__(fit_grid_threads)
    find_range(const __grid_constant__ FitGridArguments arguments) {
  __shared__ unsigned block_below, block_above;
  let_next_kernel_start();
  if (threadIdx.x == 0) block_below = block_above = 0;
  __syncthreads();
  const int row = static_cast<int>(blockIdx.y);
  await_earlier_kernels();

  unsigned below = 0;
  unsigned above = 0;
  for (int run = thread_number(false); run < arguments.walk.count; run += gridDim.x * blockDim.x) {
    const Position position(arguments.walk, run);
    Run values;  // The zeros that fill a short one change nothing.
    load_run(values, arguments.input,
             row * arguments.input_row_stride + position.offset(arguments.input.strides),
             arguments.run_axis_size - position.offset(arguments.run_starts));
#pragma unroll
    for (const float value : values) {
      below = max(below, bits_above_zero(-value));
      above = max(above, bits_above_zero(value));
    }
  }
  below = __reduce_max_sync(~0U, below);
  above = __reduce_max_sync(~0U, above);
  if (lane_id() == 0) {
    atomicMax(&block_below, below);
    atomicMax(&block_above, above);
  }
  __syncthreads();
  if (threadIdx.x != 0) return;

  RowExtremes& shared = arguments.extremes[row];
  atomicMax(&shared.below, block_below);
  atomicMax(&shared.above, block_above);
  __threadfence();
  if (atomicInc(&shared.blocks_done, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  const float depth = __uint_as_float(atomicExch(&shared.below, 0));
  const float span = __uint_as_float(atomicExch(&shared.above, 0)) + depth;
  const float scale = span == 0 ? 1 : span / 255;
  float* const grid = arguments.output + row * arguments.output_row_stride;
  grid[0] = scale;
  grid[arguments.zero_offset] = min_or_nan(rintf(depth / scale), 255);
}

}  // namespace

Entry<FitGridArguments> fit_grid() { return find_range; }

}  // namespace tercel::cuda
