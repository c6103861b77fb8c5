// Arithmetic on integers, casts between them, and running sums of any type.

#include "ops/exact.h"

#include "cpu/kernels.h"
#include "cpu/walk.h"
#include "ops/integer_functions.h"
#include "ops/pointwise.h"

namespace tercel::cpu {
namespace {

/// y = function(a, b), with the function chosen outside the loop.
template <int... Kinds>
void combine_integers(BinaryKind function, const Index* a, const Index* b, Index* y, Index count,
                      std::integer_sequence<int, Kinds...> /*all*/) {
  using Loop = void (*)(const Index*, const Index*, Index*, Index);
  const auto loop_for = []<int Kind>(std::integral_constant<int, Kind>) -> Loop {
    return [](const Index* left, const Index* right, Index* result, Index length) {
      for (Index i = 0; i < length; ++i)
        result[i] = apply_to_integers(static_cast<BinaryKind>(Kind), left[i], right[i]);
    };
  };
  const std::array<Loop, binary_kinds> loops{loop_for(std::integral_constant<int, Kinds>())...};
  loops[static_cast<std::size_t>(function)](a, b, y, count);
}

/// The views of the output and then the inputs, in the output's shape.
std::vector<View> broadcast_views(const Node& node) {
  std::vector<View> views{node.output()->view.value()};
  for (const Value* input : node.inputs)
    views.push_back(input->view->with(input->view->broadcast_to(views[0].shape)));
  return views;
}

class IntegerKernel final : public CpuKernel {
 public:
  IntegerKernel(const Target& target, const Node& node)
      : views_(broadcast_views(node)), walk_(target, {views_.begin(), views_.end()}) {
    if (const auto* arithmetic = node.as<IntegerArithmetic>()) function_ = arithmetic->function;
  }

  std::string name() const override { return function_ ? "integers" : "copy integers"; }

  void run(const Frame& frame) const override {
    walk_.for_runs(frame, [&](const Walk::Starts& starts, Index count, Scratch /*unused*/) {
      const auto run_of = [&](std::size_t i) {
        return Run(frame, views_[i], starts[i], walk_.stride(i), count);
      };
      RunBuffer<Index> first;
      const Index* a = run_of(1).integers(first.data());
      if (!function_) return run_of(0).write(a);
      RunBuffer<Index> second;
      const Index* b = run_of(2).integers(second.data());
      if (divides(*function_) && std::count(b, b + count, 0) > 0)
        frame.fault = Fault::divided_by_zero;
      Index* in_place = run_of(0).template adjacent<Index>();
      combine_integers(*function_, a, b, in_place != nullptr ? in_place : first.data(), count,
                       std::make_integer_sequence<int, binary_kinds>());
      if (in_place == nullptr) run_of(0).write(first.data());
    });
  }

 private:
  std::vector<View> views_;
  Walk walk_;
  std::optional<BinaryKind> function_;
};

/// Wide is Index or double.
template <class Wide>
class AccumulateKernel final : public CpuKernel {
 public:
  AccumulateKernel(const Target& target, const Node& node)
      : op_(*node.as<Accumulate>()),
        input_(node.input(0)->view.value()),
        output_(node.output()->view.value()),
        lines_(target, {input_.sliced(op_.axis, 0, 1), output_.sliced(op_.axis, 0, 1)},
               input_.shape[op_.axis]) {}

  std::string name() const override { return op_.running ? "scan" : "fold"; }

  void run(const Frame& frame) const override {
    const Index length = input_.shape[op_.axis];
    const bool is_across = length < 16 || (lines_.length() >= 16 && input_.strides[op_.axis] != 1);
    is_across ? run_across_lines(frame, length) : run_along_lines(frame, length);
  }

 private:
  /// Takes one step in many lines at a time.
  void run_across_lines(const Frame& frame, Index length) const {
    lines_.for_runs(frame, [&](const Walk::Starts& starts, Index count, Scratch /*unused*/) {
      const auto run_of = [&](std::size_t which, const View& view, Index step) {
        return Run(frame, view, starts[which] + step * view.strides[op_.axis], lines_.stride(which),
                   count);
      };
      RunBuffer<Wide> totals;
      RunBuffer<Wide> values;
      for (Index step = 0; step < length; ++step) {
        if (step > 0 && add_floats(run_of(0, input_, step), totals, run_of(1, output_, step)))
          continue;
        run_of(0, input_, step).read(step == 0 ? totals.data() : values.data());
        for (Index i = 0; step > 0 && i < count; ++i) totals[i] = combine(totals[i], values[i]);
        if (op_.running) run_of(1, output_, step).write(totals.data());
      }
      if (!op_.running) run_of(1, output_, 0).write(totals.data());
    });
  }

  /// One step of the commonest scan, in one pass. False if it is another.
  bool add_floats(const Run& from, RunBuffer<Wide>& totals, const Run& to) const {
    const float* x = from.adjacent<float>();
    float* y = to.adjacent<float>();
    if (!op_.running || op_.function != BinaryKind::add || x == nullptr || y == nullptr)
      return false;
    if constexpr (std::is_floating_point_v<Wide>) {
      for (Index i = 0; i < from.count; ++i) y[i] = static_cast<float>(totals[i] += x[i]);
    }
    return true;
  }

  void run_along_lines(const Frame& frame, Index length) const {
    lines_.for_positions(frame, [&](const Walk::Starts& starts, Scratch /*unused*/) {
      RunBuffer<Wide> values;
      Wide total{};
      for (Index first = 0; first < length; first += Walk::longest_run) {
        const Index count = std::min(Walk::longest_run, length - first);
        const auto run_of = [&](const View& view, Index start) {
          return Run(frame, view, start + first * view.strides[op_.axis], view.strides[op_.axis],
                     count);
        };
        run_of(input_, starts[0]).read(values.data());
        for (Index i = 0; i < count; ++i)
          values[i] = total = first + i == 0 ? values[i] : combine(total, values[i]);
        if (op_.running) run_of(output_, starts[1]).write(values.data());
      }
      if (!op_.running) Run(frame, output_, starts[1], 0, 1).write(&total);
    });
  }

  Wide combine(Wide a, Wide b) const {
    if constexpr (std::is_integral_v<Wide>) {
      return apply_to_integers(op_.function, a, b);
    } else {
      if (op_.function == BinaryKind::multiply) return a * b;
      return op_.function == BinaryKind::add ? a + b : apply(op_.function, a, b);
    }
  }

  Accumulate op_;
  View input_;
  View output_;
  Walk lines_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_integers(const Target& target, const Node& node) {
  return std::make_unique<IntegerKernel>(target, node);
}

std::unique_ptr<CpuKernel> compile_accumulate(const Target& target, const Node& node) {
  if (is_float(node.output()->dtype()))
    return std::make_unique<AccumulateKernel<double>>(target, node);
  return std::make_unique<AccumulateKernel<Index>>(target, node);
}

}  // namespace tercel::cpu
