#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/exact.h"
#include "ops/integer_functions.h"

namespace tercel::cuda {
namespace {

__global__ void __launch_bounds__(exact_threads)
    combine_integers(const __grid_constant__ IntegerArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(false);
  if (thread >= arguments.walk.count) return;
  const Position position(arguments.walk, thread);
  await_earlier_kernels();

  std::int64_t value = load_integer(arguments.left, position.offset(arguments.left.strides));
  if (arguments.right.data != nullptr) {
    const std::int64_t right =
        load_integer(arguments.right, position.offset(arguments.right.strides));
    if (right == 0 && divides(arguments.function)) report(arguments.fault, Fault::divided_by_zero);
    value = apply_to_integers(arguments.function, value, right);
  }
  store_integer(arguments.output, position.offset(arguments.output.strides), value);
}

__device__ std::int64_t fold(BinaryKind function, std::int64_t a, std::int64_t b) {
  if (function == BinaryKind::add) return apply_to_integers(BinaryKind::add, a, b);
  if (function == BinaryKind::multiply) return apply_to_integers(BinaryKind::multiply, a, b);
  return (a < b) == (function == BinaryKind::min) ? a : b;
}

__device__ float fold(BinaryKind function, float a, float b) {
  if (function == BinaryKind::add) return a + b;
  if (function == BinaryKind::multiply) return a * b;
  return function == BinaryKind::min ? min_or_nan(a, b) : max_or_nan(a, b);
}

template <class T>
__global__ void __launch_bounds__(exact_threads)
    fold_lines(const __grid_constant__ AccumulateArguments arguments) {
  __shared__ T segment_totals[exact_threads];
  let_next_kernel_start();
  const int member = static_cast<int>(threadIdx.x) % arguments.team;
  const int line = thread_number(false) / arguments.team;
  const int first = member * arguments.segment;
  const int last =
      line < arguments.walk.count ? min(first + arguments.segment, arguments.length) : 0;
  const Position position(arguments.walk, min(line, arguments.walk.count - 1));
  const int input = position.offset(arguments.input.strides);
  const int output = position.offset(arguments.output.strides);
  await_earlier_kernels();

  T total = 0;
  bool is_empty = true;
  const auto take = [&](T value) {
    total = is_empty ? value : fold(arguments.function, total, value);
    is_empty = false;
  };
  const auto take_segment = [&](bool stores) {
    for (int i = first; i < last; ++i) {
      T value;
      load(value, arguments.input, input + i * arguments.input.run_stride);
      take(value);
      if (stores) store(arguments.output, output + i * arguments.output.run_stride, total);
    }
  };
  if (arguments.team > 1) {
    take_segment(false);
    segment_totals[threadIdx.x] = total;
    __syncthreads();
    is_empty = true;
  }
  const bool ends_line = first < last && last == arguments.length;
  if (!arguments.running && !ends_line) return;
  for (int before = member; before > 0; --before) take(segment_totals[threadIdx.x - before]);
  take_segment(arguments.running);
  if (!arguments.running) store(arguments.output, output, total);
}

}  // namespace

Entry<IntegerArguments> integer_arithmetic() { return combine_integers; }
Entry<AccumulateArguments> accumulate(bool on_floats) {
  return on_floats ? fold_lines<float> : fold_lines<std::int64_t>;
}

}  // namespace tercel::cuda
