#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/planes.h"
#include "cuda/kernels/vectors.cuh"

namespace tercel::cuda {
namespace {

using PlaneRun = float[plane_run];

/// Fills `to` with `element(i)`. Several are loaded before any is stored, to hide the latency.
template <class Load>
__device__ void fill_shared(float* to, int count, Load element) {
  constexpr int in_flight = 12;
  for (int first = threadIdx.x; first < count; first += in_flight * plane_threads) {
    decltype(element(0)) values[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (first + i * plane_threads >= count) break;
      values[i] = element(first + i * plane_threads);
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (first + i * plane_threads < count) to[first + i * plane_threads] = values[i];
    }
  }
}

template <PlaneFold Fold>
__device__ float fold_in(float result, float input, float weight = 1) {
  return Fold == PlaneFold::max ? fmaxf(result, input) : fmaf(input, weight, result);
}

/// One row of the window. The inputs slide through registers, so each is read once.
template <PlaneFold Fold>
__device__ void fold_row(PlaneRun& results, const float* line, const float* window, int width) {
  PlaneRun near;
  load_vector(near, line);
  const auto take_taps = [&](int first, int taps) {
    PlaneRun far;
    PlaneRun weights = {1, 1, 1, 1};
    load_vector(far, line + first + plane_run);
    if (Fold == PlaneFold::weighted_sum) load_vector(weights, window + first);
#pragma unroll
    for (int i = 0; i < plane_run * plane_run; ++i) {
      const int tap = i / plane_run;
      const int x = i % plane_run;
      const float input = (x + tap < plane_run ? near : far)[(x + tap) % plane_run];
      if (tap < taps) results[x] = fold_in<Fold>(results[x], input, weights[tap]);
    }
#pragma unroll
    for (int x = 0; x < plane_run; ++x) near[x] = far[x];
  };
  int first = 0;
#pragma unroll 2
  for (; first + plane_run <= width; first += plane_run) take_taps(first, plane_run);
  if (first < width) take_taps(first, width - first);
}

/// Along one axis, for an average.
__device__ int taps_that_count(const Sliding& axis, int output, bool pads_are_zeros) {
  if (pads_are_zeros) return axis.kernel.value();
  return max(min(axis.start(output) + axis.kernel.value(), axis.input) - max(axis.start(output), 0),
             1);
}

template <class T>
__device__ void finish_layer(PlaneRun& sums, const PlaneArguments& arguments, int pixel, int count,
                             int channel) {
  const auto add_residual_if = [&](Residual place) {
#pragma unroll
    for (int i = 0; i < plane_run; ++i) {
      if (arguments.epilogue.residual == place && i < count)
        sums[i] += static_cast<float>(*channel_at<T>(arguments.residual, pixel + i, channel));
    }
  };
  add_residual_if(Residual::before_activation);
  activate_for_float(sums, arguments.epilogue.activation);
  add_residual_if(Residual::after_activation);
}

template <class T, PlaneFold Fold>
__global__ void __launch_bounds__(plane_threads)
    fold_plane_tile(const __grid_constant__ PlaneArguments arguments) {
  let_next_kernel_start();
  const Sliding& rows = arguments.rows;
  const Sliding& columns = arguments.columns;
  const Division block = arguments.channels.divide(blockIdx.x);
  const int channel = block.remainder;
  const Pixel tile = pixel_at(block.quotient, arguments.down, arguments.across);
  const int top = tile.y * plane_tile_height;
  const int left = tile.x * plane_tile_width;
  const int width = columns.kernel.value();
  auto* const patch = reinterpret_cast<float*>(shared_memory());
  float* const window = patch + arguments.patch_floats();
  constexpr float neutral = Fold == PlaneFold::max ? -INFINITY : 0;
  float initial = neutral;
  if (Fold == PlaneFold::weighted_sum) {
    initial = arguments.weights[rows.kernel.value() * width * arguments.weight_stride + channel];
    fill_shared(window, arguments.window_floats(), [&](int i) {
      const auto [y, x] = arguments.window_pitch.divide(i);
      return arguments.weights[(y * width + min(x, width - 1)) * arguments.weight_stride + channel];
    });
  }

  const T padding(arguments.pads_are_zeros ? 0 : neutral);
  await_earlier_kernels();
  fill_shared(patch, arguments.patch_floats(), [&](int i) {
    const Division at = arguments.patch_pitch.divide(i);
    const int y = rows.start(top) + at.quotient;
    const int x = columns.start(left) + at.remainder;
    const int pixel = (tile.image * rows.input + y) * columns.input + x;
    return rows.contains(y) && columns.contains(x) ? *channel_at<T>(arguments.input, pixel, channel)
                                                   : padding;
  });
  __syncthreads();

  // A warp has two rows of the tile, in each of its halves.
  constexpr int runs = plane_tile_width / plane_run;
  constexpr int half_warp = warp_size / 2;
  const int member = lane_id() / half_warp;
  const int row = 2 * warp_id() + lane_id() % half_warp / runs;
  const int column = lane_id() % runs * plane_run;
  if (member > 0) initial = neutral;
  PlaneRun results = {initial, initial, initial, initial};
  // Rows of padding count only where they are zeros to a maximum.
  const int start = rows.start(top + row);
  const bool takes_all = Fold == PlaneFold::max && arguments.pads_are_zeros;
  const int end = takes_all ? rows.kernel.value() : min(rows.kernel.value(), rows.input - start);
  for (int y = (takes_all ? 0 : max(-start, 0)) + member; y < end; y += 2) {
    fold_row<Fold>(results, patch + (row + y) * arguments.patch_pitch.value() + column,
                   window + y * arguments.window_pitch.value(), width);
  }
#pragma unroll
  for (float& result : results)
    result = fold_in<Fold>(result, __shfl_xor_sync(~0U, result, half_warp));

  const int y = top + row;
  const int x = left + column;
  const int count = columns.output.value() - x;
  if (member > 0 || y >= rows.output.value() || count <= 0) return;
  const int pixel = (tile.image * rows.output.value() + y) * columns.output.value() + x;
  if (Fold == PlaneFold::weighted_sum) finish_layer<T>(results, arguments, pixel, count, channel);
#pragma unroll
  for (int i = 0; i < plane_run; ++i) {
    if (Fold == PlaneFold::average) {
      results[i] /= static_cast<float>(taps_that_count(rows, y, arguments.pads_are_zeros) *
                                       taps_that_count(columns, x + i, arguments.pads_are_zeros));
    }
    if (i < count) convert(*channel_at<T>(arguments.output, pixel + i, channel), results[i]);
  }
}

template <class T>
Entry<PlaneArguments> fold_planes_of(PlaneFold fold) {
  if (fold == PlaneFold::weighted_sum) return fold_plane_tile<T, PlaneFold::weighted_sum>;
  return fold == PlaneFold::max ? fold_plane_tile<T, PlaneFold::max>
                                : fold_plane_tile<T, PlaneFold::average>;
}

}  // namespace

Entry<PlaneArguments> fold_planes(PlaneFold fold, Element element) {
  return element == Element::f16 ? fold_planes_of<__half>(fold) : fold_planes_of<float>(fold);
}

}  // namespace tercel::cuda
