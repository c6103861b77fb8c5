#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/pointwise.h"

namespace tercel::cuda {
namespace {

/// Combines the two runs in line if the step's function is one of `Kinds`.
template <BinaryKind... Kinds>
__device__ bool combine_if_among(Run& values, const Run& others, BinaryKind function) {
  const auto each = [&](auto kind) {
#pragma unroll
    for (int i = 0; i < run_length; ++i)
      values[i] = binary<decltype(kind)::value>(values[i], others[i]);
    return true;
  };
  return ((function == Kinds && each(std::integral_constant<BinaryKind, Kinds>())) || ...);
}

__device__ void combine(Run& values, Run& others, const PointwiseStep& step) {
  using Kind = BinaryKind;
  if (combine_if_among<Kind::add, Kind::multiply, Kind::min, Kind::max>(values, others,
                                                                        step.binary))
    return;
  if (step.swapped) {
#pragma unroll
    for (int i = 0; i < run_length; ++i) {
      const float value = values[i];
      values[i] = others[i];
      others[i] = value;
    }
  }
  if (combine_if_among<Kind::subtract, Kind::divide, Kind::prelu, Kind::keep_if, Kind::keep_unless,
                       Kind::less>(values, others, step.binary))
    return;
#pragma unroll
  for (int i = 0; i < run_length; ++i) values[i] = apply_rare(step.binary, values[i], others[i]);
}

/// Whether its type is one that runs are not loaded in. Without `Integers`, no tensor has one.
template <bool Integers>
__device__ bool is_wide(const Strided& tensor) {
  return Integers && tensor.element > Element::boolean;
}

template <bool Integers>
__device__ void load_any_run(Run& to, const Strided& tensor, int offset, int count) {
  if (!is_wide<Integers>(tensor)) return load_run(to, tensor, offset, count);
#pragma unroll
  for (int i = 0; i < run_length; ++i) {
    to[i] =
        i < count ? static_cast<float>(load_integer(tensor, offset + i * tensor.run_stride)) : 0;
  }
}

template <bool Integers>
__device__ void store_any_run(const Strided& tensor, int offset, int count, const Run& from) {
  if (!is_wide<Integers>(tensor)) return store_run(tensor, offset, count, from);
#pragma unroll
  for (int i = 0; i < run_length; ++i) {
    if (i < count) store_truncated(tensor, offset + i * tensor.run_stride, from[i]);
  }
}

template <bool Integers>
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
  load_any_run<Integers>(values, arguments.inputs[0], first_offset, count);
  for (int i = 0; i < arguments.step_count; ++i) {
    const PointwiseStep& step = arguments.steps[i];
    if (step.operand < 0) {
      apply(values, step.unary);
      continue;
    }
    const Strided& operand = arguments.inputs[step.operand];
    Run others;
    load_any_run<Integers>(others, operand, position.offset(operand.strides), count);
    combine(values, others, step);
  }
  store_any_run<Integers>(arguments.output, output_offset, count, values);
}

}  // namespace

Entry<PointwiseArguments> pointwise(bool has_integers) {
  return has_integers ? chain<true> : chain<false>;
}

}  // namespace tercel::cuda
