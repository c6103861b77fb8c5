#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/pointwise.h"
#include "cuda/kernels/strided.cuh"

namespace tercel::cuda {
namespace {

__device__ __noinline__ float power(float base, float exponent) { return powf(base, exponent); }

__device__ void combine(Run& values, const Run& others, const PointwiseStep& step) {
  const auto with = [&](auto function) {
#pragma unroll
    for (int i = 0; i < run_length; ++i) values[i] = function(values[i], others[i]);
  };
  const auto in_order = [&](auto function) {
    with([&](float x, float y) { return function(step.swapped ? y : x, step.swapped ? x : y); });
  };
  switch (step.binary) {
    case BinaryKind::add: return with([](float a, float b) { return a + b; });
    case BinaryKind::multiply: return with([](float a, float b) { return a * b; });
    case BinaryKind::min: return with([](float a, float b) { return min_or_nan(a, b); });
    case BinaryKind::max: return with([](float a, float b) { return max_or_nan(a, b); });
    case BinaryKind::subtract: return in_order([](float a, float b) { return a - b; });
    case BinaryKind::divide: return in_order([](float a, float b) { return a / b; });
    case BinaryKind::pow: return in_order([](float a, float b) { return power(a, b); });
    case BinaryKind::prelu: return in_order([](float a, float b) { return a < 0 ? a * b : a; });
  }
}

__global__ void __launch_bounds__(pointwise_threads)
    chain(const __grid_constant__ PointwiseArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(arguments.backwards);
  if (thread >= arguments.walk.count) return;
  const Position position(arguments.walk, thread);
  const int count = arguments.run_axis_size - position.offset(arguments.run_starts);
  const int first_offset = position.offset(arguments.inputs[0].strides);
  const int output_offset = position.offset(arguments.output.strides);
  await_earlier_kernels();

  Run values;
  load_run(values, arguments.inputs[0], first_offset, count);
  for (int i = 0; i < arguments.step_count; ++i) {
    const PointwiseStep& step = arguments.steps[i];
    if (step.operand < 0) {
      apply(values, step.unary);
      continue;
    }
    const Strided& operand = arguments.inputs[step.operand];
    Run others;
    load_run(others, operand, position.offset(operand.strides), count);
    combine(values, others, step);
  }
  store_run(arguments.output, output_offset, count, values);
}

}  // namespace

Entry<PointwiseArguments> pointwise() { return chain; }

}  // namespace tercel::cuda
