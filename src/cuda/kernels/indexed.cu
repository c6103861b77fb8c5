#include <climits>

#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/indexed.h"
#include "ops/integer_functions.h"

namespace tercel::cuda {
namespace {

/// An index that is outside is reported, and becomes the first.
__device__ int load_index(const Strided& indices, int offset, int length,
                          const FaultReport& fault) {
  const std::int64_t stated = indices.element == Element::i64
                                  ? static_cast<const std::int64_t*>(indices.data)[offset]
                                  : static_cast<const int*>(indices.data)[offset];
  const auto index = static_cast<int>(index_from_front(stated, length));
  if (index < 0) report(fault, Fault::index_outside);
  return max(index, 0);
}

template <bool InRuns>
__global__ void __launch_bounds__(indexed_threads)
    gather_elements(const __grid_constant__ GatherArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(false);
  if (thread >= arguments.walk.count) return;
  const Position position(arguments.walk, thread);
  const int to = position.offset(arguments.output.strides);
  const int line = position.offset(arguments.data.strides);
  const int listed = position.offset(arguments.indices.strides);
  await_earlier_kernels();

  const int from =
      line + load_index(arguments.indices, listed, arguments.axis.length, arguments.fault) *
                 arguments.axis.stride;
  if constexpr (InRuns) {
    const int count = arguments.run_axis_size - position.offset(arguments.run_starts);
    Run run;
    load_run(run, arguments.data, from, count);
    store_run(arguments.output, to, count, run);
  } else if (is_float(arguments.data.element)) {
    store_float(arguments.output, to, load_float(arguments.data, from));
  } else {
    store_integer(arguments.output, to, load_integer(arguments.data, from));
  }
}

__device__ float reduce(BinaryKind function, float a, float b) {
  if (function == BinaryKind::add) return a + b;
  if (function == BinaryKind::max) return max_or_nan(a, b);
  return function == BinaryKind::min ? min_or_nan(a, b) : apply_rare(function, a, b);
}
__device__ std::int64_t reduce(BinaryKind function, std::int64_t a, std::int64_t b) {
  return apply_to_integers(function, a, b);
}

__device__ int target_of(const ScatterArguments& arguments, const Position& line, int update) {
  const Strided& indices = arguments.indices;
  return load_index(indices, line.offset(indices.strides) + update * indices.run_stride,
                    arguments.targets.length.value(), arguments.fault);
}

__global__ void __launch_bounds__(indexed_threads)
    link_updates(const __grid_constant__ ScatterArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(false);
  if (thread >= arguments.sources.count()) return;
  const auto [line, update] = arguments.sources.find(thread);
  const Position position(arguments.walk, line);
  await_earlier_kernels();

  int* const first = arguments.first_updates +
                     arguments.targets.number(line, target_of(arguments, position, update));
  if (arguments.combines) {
    arguments.next_updates[thread] = atomicExch(first, update + 1);
  } else {
    atomicMax(first, update + 1);
  }
}

/// Visits a list's updates in their order, unless it is so long that sorting it would not pay.
template <class Visitor>
__device__ bool visit_list(const ScatterArguments& arguments, int line, int first,
                           Visitor visitor) {
  constexpr int longest = 32;
  int visited = 0;
  for (bool has_more = first != 0; has_more;) {
    int least = INT_MAX;
    int unvisited = 0;
    for (int entry = first, steps = 0; entry != 0; ++steps) {
      if (steps == longest) return false;
      if (entry > visited) {
        least = min(least, entry);
        ++unvisited;
      }
      entry = arguments.combines ? arguments.next_updates[arguments.sources.number(line, entry - 1)]
                                 : 0;
    }
    visitor(least - 1);
    visited = least;
    has_more = unvisited > 1;
  }
  return true;
}

template <class T>
__global__ void __launch_bounds__(indexed_threads)
    update_elements(const __grid_constant__ ScatterArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(false);
  if (thread >= arguments.targets.count()) return;
  const auto [line, place] = arguments.targets.find(thread);
  const Position position(arguments.walk, line);
  const auto at = [&](const Strided& tensor, int i) {
    return position.offset(tensor.strides) + i * tensor.run_stride;
  };
  await_earlier_kernels();

  T value;
  load(value, arguments.data, at(arguments.data, place));
  const auto apply_update = [&](int i) {
    T update;
    load(update, arguments.updates, at(arguments.updates, i));
    value = arguments.combines ? reduce(arguments.reduction, value, update) : update;
  };
  bool is_done = false;
  if (arguments.first_updates != nullptr) {
    const int first = arguments.first_updates[thread];
    if (first != 0) arguments.first_updates[thread] = 0;
    is_done = visit_list(arguments, line, first, apply_update);
  }
  for (int i = 0; !is_done && i < arguments.sources.length.value(); ++i) {
    if (target_of(arguments, position, i) == place) apply_update(i);
  }
  store(arguments.output, at(arguments.output, place), value);
}

__global__ void __launch_bounds__(indexed_threads)
    sum_samples(const __grid_constant__ SampleArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(false);
  if (thread >= arguments.threads) return;
  const Division run = arguments.runs.divide(thread);
  const Division sum = arguments.sums.divide(run.quotient);
  const int channel = run.remainder * run_length;
  const int count = arguments.channels - channel;
  const auto start = [&](const Strided& tensor) {
    return sum.quotient * tensor.strides.along[0] + sum.remainder * tensor.strides.along[1];
  };
  const Strided& images = arguments.images;
  const int image = sum.quotient * images.strides.along[0] + channel * images.run_stride;
  await_earlier_kernels();

  Run total = {};
  for (int i = 0; i < arguments.samples; ++i) {
    const auto of_sample = [&](const Strided& tensor) {
      return static_cast<const float*>(tensor.data) + start(tensor) + i * tensor.strides.along[2];
    };
    const float x = of_sample(arguments.points)[0];
    const float y = of_sample(arguments.points)[arguments.points.run_stride];
    const float scale = arguments.weights.data != nullptr ? *of_sample(arguments.weights) : 1;
    float weights[4];
    Run pixels[4] = {};  // All are loaded before any is used, to hide the latency.
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const float row = floorf(y) + (corner < 2 ? 0 : 1);
      const float column = floorf(x) + (corner % 2 == 0 ? 0 : 1);
      const float weight = scale * (1 - fabsf(y - row)) * (1 - fabsf(x - column));
      const bool inside =
          row >= 0 && row < arguments.height && column >= 0 && column < arguments.width;
      weights[corner] = inside ? weight : 0;
      if (weights[corner] == 0) continue;
      load_run(pixels[corner], images,
               image + static_cast<int>(row) * images.strides.along[1] +
                   static_cast<int>(column) * images.strides.along[2],
               count);
    }
#pragma unroll
    for (int c = 0; c < 4 * run_length; ++c)
      total[c % run_length] += weights[c / run_length] * pixels[c / run_length][c % run_length];
  }
  store_run(arguments.output, start(arguments.output) + channel * arguments.output.run_stride,
            count, total);
}

__global__ void __launch_bounds__(indexed_threads)
    average_bins(const __grid_constant__ RegionArguments arguments) {
  let_next_kernel_start();
  const int thread = thread_number(false);
  if (thread >= arguments.threads) return;
  const Division run = arguments.runs.divide(thread);
  const Division column = arguments.columns.divide(run.quotient);
  const Division row = arguments.rows.divide(column.quotient);
  const int region = row.quotient;
  const int channel = run.remainder * run_length;
  const int count = arguments.channels - channel;
  const Strided& images = arguments.images;
  await_earlier_kernels();

  std::int64_t number = load_integer(arguments.numbers, region * arguments.numbers.run_stride);
  if (number < 0 || number >= arguments.image_count) {
    report(arguments.fault, Fault::index_outside);
    number = 0;
  }
  const int image =
      static_cast<int>(number) * images.strides.along[0] + channel * images.run_stride;
  const auto corner = [&](int i) {
    return load_float(arguments.regions, region * arguments.regions.strides.along[0] +
                                             i * arguments.regions.run_stride);
  };
  const BinSamples across(arguments.rule, corner(0), corner(2), column.remainder,
                          arguments.bins_across, arguments.width);
  const BinSamples down(arguments.rule, corner(1), corner(3), row.remainder, arguments.bins_down,
                        arguments.height);

  Run total = {};
  for (int i = down.first; i < down.last; ++i) {
    if (!down.is_near(i)) continue;
    const BinSamples::Blend y = down.blend(i);
    for (int j = across.first; j < across.last; ++j) {
      if (!across.is_near(j)) continue;
      const BinSamples::Blend x = across.blend(j);
#pragma unroll
      for (int tap = 0; tap < 4; ++tap) {
        const float weight =
            (tap < 2 ? 1 - y.fraction : y.fraction) * (tap % 2 == 0 ? 1 - x.fraction : x.fraction);
        if (weight == 0) continue;
        Run pixel;
        load_run(pixel, images,
                 image + (tap < 2 ? y.low : y.high) * images.strides.along[1] +
                     (tap % 2 == 0 ? x.low : x.high) * images.strides.along[2],
                 count);
#pragma unroll
        for (int c = 0; c < run_length; ++c) total[c] += weight * pixel[c];
      }
    }
  }
  const float share =
      1 / fmaxf(static_cast<float>(down.count) * static_cast<float>(across.count), 1);
#pragma unroll
  for (float& value : total) value *= share;
  const Strides& strides = arguments.output.strides;
  store_run(arguments.output,
            region * strides.along[0] + row.remainder * strides.along[1] +
                column.remainder * strides.along[2] + channel * arguments.output.run_stride,
            count, total);
}

}  // namespace

Entry<GatherArguments> gather(bool in_runs) {
  return in_runs ? gather_elements<true> : gather_elements<false>;
}
Entry<ScatterArguments> list_updates() { return link_updates; }
Entry<ScatterArguments> scatter(bool on_floats) {
  return on_floats ? update_elements<float> : update_elements<std::int64_t>;
}
Entry<SampleArguments> sample() { return sum_samples; }
Entry<RegionArguments> align_regions() { return average_bins; }

}  // namespace tercel::cuda
