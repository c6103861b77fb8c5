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

/// What changes nothing when it is folded in.
template <class T>
__device__ T neutral(BinaryKind function) {
  using Limits = std::numeric_limits<T>;
  if (function == BinaryKind::add) return -T{0};
  if (function == BinaryKind::multiply) return 1;
  if (function == BinaryKind::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return Limits::has_infinity ? -Limits::infinity() : Limits::min();
}

/// The folds of one value from each thread of a team.
template <class T>
struct TeamFolds {
  T before;  ///< Of the earlier members' values.
  T all;

  __device__ TeamFolds(T value, BinaryKind function, int team) {
    __shared__ T through[exact_threads];
    const int thread = static_cast<int>(threadIdx.x);
    const int member = thread % team;
    for (int distance = 1;; distance *= 2) {
      __syncthreads();
      through[thread] = value;
      __syncthreads();
      if (distance >= team) break;
      if (member >= distance) value = fold(function, through[thread - distance], value);
    }
    before = member > 0 ? through[thread - 1] : neutral<T>(function);
    all = through[thread - member + team - 1];
  }
};

template <class T>
__global__ void __launch_bounds__(exact_threads)
    fold_lines(const __grid_constant__ AccumulateArguments arguments) {
  let_next_kernel_start();
  const BinaryKind function = arguments.function;
  const int team = arguments.team;
  const int member = static_cast<int>(threadIdx.x) % team;
  const int number = thread_number(false) / team;
  const auto [line, part] = arguments.parts.divide(number);
  const bool exists = line < arguments.walk.count;
  const int first = (part * team + member) * arguments.segment;
  const int last = exists ? min(first + arguments.segment, arguments.length) : 0;
  const Position position(arguments.walk, exists ? line : 0);
  const int input = position.offset(arguments.input.strides);
  const int output = position.offset(arguments.output.strides);
  T* const totals = static_cast<T*>(arguments.totals);
  await_earlier_kernels();

  const auto fold_segment = [&](T total, bool stores) {
    for (int i = first; i < last; ++i) {
      T value;
      load(value, arguments.input, input + i * arguments.input.run_stride);
      total = fold(function, total, value);
      if (stores) store(arguments.output, output + i * arguments.output.run_stride, total);
    }
    return total;
  };
  T start = neutral<T>(function);
  if (arguments.running && team == 1) return void(fold_segment(start, true));
  const TeamFolds<T> segments(fold_segment(start, false), function, team);
  if (arguments.finds_totals) {
    if (exists && member == 0) totals[number] = segments.all;
    return;
  }
  if (arguments.parts.value() > 1) {
    const T earlier = exists && member < part ? totals[number - part + member] : start;
    start = TeamFolds<T>(earlier, function, team).all;
  }
  if (arguments.running) {
    fold_segment(fold(function, start, segments.before), true);
  } else if (exists && member == 0 && part == arguments.parts.value() - 1) {
    store(arguments.output, output, fold(function, start, segments.all));
  }
}

}  // namespace

Entry<IntegerArguments> integer_arithmetic() { return combine_integers; }
Entry<AccumulateArguments> accumulate(bool on_floats) {
  return on_floats ? fold_lines<float> : fold_lines<std::int64_t>;
}

}  // namespace tercel::cuda
