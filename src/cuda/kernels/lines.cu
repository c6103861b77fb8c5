// A short line is held in its team's registers. A long one is read once for each statistic and once
// more for the result, and all but the first of those passes find it in the cache.

#include <initializer_list>

#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/lines.h"
#include "cuda/kernels/strided.cuh"

namespace tercel::cuda {
namespace {

struct Add {
  static constexpr float start = 0;
  __device__ float operator()(float a, float b) const { return a + b; }
};

struct Larger {
  static constexpr float start = -__builtin_huge_valf();
  __device__ float operator()(float a, float b) const { return max_or_nan(a, b); }
};

template <bool Across, bool Holds>
class Team {
 public:
  /// A statistic has one value for each line that the team works on.
  static constexpr int lines = Across ? run_length : 1;
  using Statistic = float[lines];

  __device__ explicit Team(const LinesArguments& arguments) : arguments_(arguments) {
    const int thread = threadIdx.x;
    const int spacing = 1 << arguments.spacing_shift;
    member_ = thread >> arguments.spacing_shift & ((1 << arguments.team_shift) - 1);
    const int block = arguments.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    const int number = block * (blockDim.x >> arguments.team_shift) + (thread & (spacing - 1)) +
                       (thread >> (arguments.spacing_shift + arguments.team_shift)) * spacing;
    // A team with no line still takes part in shuffles and barriers.
    length_ = number < arguments.walk.count ? arguments.length : 0;
    const Position position(arguments.walk, number);
    line_count_ = arguments.run_axis_size - position.offset(arguments.run_starts);
    input_ = position.offset(arguments.input.strides);
    output_ = position.offset(arguments.output.strides);
  }

  /// Fetches what can be fetched ahead, and waits for the input.
  __device__ void begin() {
    for (const Strided* table : {&arguments_.scale, &arguments_.bias}) {
      if (table->data == nullptr || blockIdx.x > 0 || table->element != Element::f32) continue;
      for (int i = threadIdx.x * run_length; i < arguments_.length; i += blockDim.x * run_length) {
        prefetch(static_cast<const float*>(table->data) + i * table->run_stride);
      }
    }
    await_earlier_kernels();
    if constexpr (Holds) load_runs(held_, member_ * advance);
  }

  /// Folds `term(x, line)` over each line. Every member gets the result.
  template <class Fold, class Term>
  __device__ void fold(Statistic& result, Fold fold_in, Term term) const {
#pragma unroll
    for (float& value : result) value = Fold::start;
    for_each_run([&](const Run& run, int /*start*/, int count) {
#pragma unroll
      for (int i = 0; i < run_length; ++i) {
        if (i < count) result[i % lines] = fold_in(result[i % lines], term(run[i], i % lines));
      }
    });
    share(result, fold_in);
  }

  /// Stores `function(x, line)` for each element, with any scale and bias.
  template <class Function>
  __device__ void map(Function function) const {
    for_each_run([&](const Run& input, int start, int count) {
      Run run;
#pragma unroll
      for (int i = 0; i < run_length; ++i) run[i] = function(input[i], i % lines);
      apply_by_position(run, arguments_.scale, start, count,
                        [](float x, float y) { return x * y; });
      apply_by_position(run, arguments_.bias, start, count, Add());
      store_run(arguments_.output, output_ + start * arguments_.output_step, count, run);
    });
  }

  __device__ void store(const Statistic& result, float factor, float shift = -0.0F) const {
    if (member_ > 0 || length_ == 0) return;
    Run run;
#pragma unroll
    for (int i = 0; i < run_length; ++i) run[i] = fmaf(result[i % lines], factor, shift);
    store_run(arguments_.output, output_, Across ? line_count_ : 1, run);
  }

 private:
  static constexpr int advance = Across ? 1 : run_length;

  /// From one of a member's runs to its next, along the line.
  __device__ int step() const { return advance << arguments_.team_shift; }

  /// How many elements the run at `start` has. Not positive past the line's end.
  __device__ int count_at(int start) const {
    return Across && start < length_ ? line_count_ : length_ - start;
  }

  template <int Count>
  __device__ void load_runs(Run (&runs)[Count], int start) const {
#pragma unroll
    for (int i = 0; i < Count; ++i, start += step()) {
      if (count_at(start) <= 0) continue;
      load_run(runs[i], arguments_.input, input_ + start * arguments_.input_step, count_at(start));
    }
  }

  template <int Count, class Visitor>
  __device__ void visit_runs(const Run (&runs)[Count], int start, Visitor visitor) const {
#pragma unroll
    for (int i = 0; i < Count; ++i, start += step()) {
      if (count_at(start) > 0) visitor(runs[i], start, count_at(start));
    }
  }

  template <class Visitor>
  __device__ void for_each_run(Visitor visitor) const {
    if constexpr (Holds) {
      visit_runs(held_, member_ * advance, visitor);
    } else {
      for (int start = member_ * advance; start < length_; start += 2 * step()) {
        Run runs[2];
        load_runs(runs, start);
        visit_runs(runs, start, visitor);
      }
    }
  }

  /// Combines a run with values that depend on the position along the line.
  template <class Function>
  __device__ static void apply_by_position(Run& run, const Strided& table, int start, int count,
                                           Function function) {
    if (table.data == nullptr) return;
    Run values;
    load_run(values, table, start * table.run_stride, Across ? 1 : count);
#pragma unroll
    for (int i = 0; i < run_length; ++i) run[i] = function(run[i], values[Across ? 0 : i]);
  }

  template <class Fold>
  __device__ void share(Statistic& values, Fold fold_in) const {
    const int spacing = 1 << arguments_.spacing_shift;
    const int span = spacing << arguments_.team_shift;
    for (int distance = spacing; distance < min(span, warp_size); distance *= 2) {
#pragma unroll
      for (float& value : values) value = fold_in(value, __shfl_xor_sync(~0U, value, distance));
    }
    if (span <= warp_size) return;

    __shared__ float partial[lines][lines_max_threads];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      partial[i][threadIdx.x] = values[i];
      values[i] = Fold::start;
    }
    __syncthreads();
    const int first = (threadIdx.x & ~(span - 1)) + lane_id();
    for (int thread = first; thread < first + span; thread += warp_size) {
#pragma unroll
      for (int i = 0; i < lines; ++i) values[i] = fold_in(values[i], partial[i][thread]);
    }
  }

  const LinesArguments& arguments_;
  Run held_[held_runs];
  int member_;
  int length_;
  int line_count_;
  int input_;
  int output_;
};

template <bool Across, bool Holds>
__global__ void __launch_bounds__(lines_max_threads)
    over_lines(const __grid_constant__ LinesArguments arguments) {
  let_next_kernel_start();
  Team<Across, Holds> team(arguments);
  const LineFunction function = arguments.function;
  const float share = 1.0F / static_cast<float>(arguments.length);
  typename Team<Across, Holds>::Statistic centre;
  typename Team<Across, Holds>::Statistic spread;
  team.begin();

  if (function == LineFunction::layer_norm || function == LineFunction::sum ||
      function == LineFunction::mean) {
    team.fold(centre, Add(), [](float x, int) { return x; });
    if (function == LineFunction::sum) return team.store(centre, 1);
    if (function == LineFunction::mean)
      return team.store(centre, share * arguments.mean_scale, arguments.mean_shift);
    transform(centre, [=](float sum) { return sum * share; });
    team.fold(spread, Add(), [&](float x, int i) { return (x - centre[i]) * (x - centre[i]); });
    transform(spread, [&](float squares) { return rsqrtf(squares * share + arguments.epsilon); });
    return team.map([&](float x, int i) { return (x - centre[i]) * spread[i]; });
  }

  const float sign = function == LineFunction::min ? -1 : 1;
  team.fold(centre, Larger(), [=](float x, int) { return sign * x; });
  if (function != LineFunction::softmax) return team.store(centre, sign);
  team.fold(spread, Add(), [&](float x, int i) { return quick_exp(x - centre[i]); });
  transform(spread, [](float sum) { return quick_reciprocal(sum); });
  team.map([&](float x, int i) { return quick_exp(x - centre[i]) * spread[i]; });
}

}  // namespace

Entry<LinesArguments> along_lines(bool runs_cross_lines, bool holds_line) {
  if (runs_cross_lines) return over_lines<true, false>;
  return holds_line ? over_lines<false, true> : over_lines<false, false>;
}

}  // namespace tercel::cuda
