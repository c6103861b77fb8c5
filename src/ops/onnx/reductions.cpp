// Reductions, global pools, running sums and softmax.

#include "ops/onnx/reductions.h"

#include <algorithm>
#include <limits>

#include "ops/exact.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

Value* reduce_axis(Builder& b, Value* x, AxisFunction function, Index axis) {
  const Index length = x->shape()[axis];
  if (length == 1) return x;
  if (is_float(x->dtype())) return b.along(x, function, axis);
  if (function == AxisFunction::max) return b.add(Accumulate(BinaryKind::max, axis), {x});
  if (function == AxisFunction::min) return b.add(Accumulate(BinaryKind::min, axis), {x});
  return b.add(Accumulate(BinaryKind::add, axis), {x});
}

}  // namespace

Value* reduce(Builder& b, Value* x, AxisFunction function, std::vector<Index> axes) {
  const DType dtype = x->dtype();
  const bool divides = function == AxisFunction::mean && !is_float(dtype);
  if (divides && size_of(dtype) < 8) x = b.cast(x, DType::i64);  // The sum needs the room.
  Shape shape = x->shape();
  Index count = 1;
  for (const Index axis : axes) count *= std::exchange(shape[axis], 1);
  // Neighbouring axes are reduced as one, starting from the back so that the others stay put.
  std::ranges::sort(axes);
  while (!axes.empty()) {
    const Index last = axes.back() + 1;
    Index first = last;
    for (; !axes.empty() && axes.back() == first - 1; axes.pop_back()) --first;
    x = reduce_axis(b, b.merge_axes(x, first, last), function, first);
  }
  if (divides && count > 0) x = b.over(x, b.filled(static_cast<double>(count), x->dtype()));
  return b.reshape(b.cast(x, dtype), shape);
}

namespace {

using Axes = std::vector<Index>;

template <AxisFunction Function>
Value* plain(Builder& b, Value* x, const Axes& axes) {
  return reduce(b, x, Function, axes);
}

constexpr auto sum_over = plain<AxisFunction::sum>;

Value* product(Builder& b, Value* x, const Axes& axes) {
  for (const Index axis : axes) x = b.add(Accumulate(BinaryKind::multiply, axis), {x});
  return x;
}

Value* sum_of_squares(Builder& b, Value* x, const Axes& axes) {
  return sum_over(b, b.times(x, x), axes);
}

Value* l1_norm(Builder& b, Value* x, const Axes& axes) {
  return sum_over(b, call(b, "Abs", {x}), axes);
}

/// For formulas whose steps an integer type cannot hold.
Value* as_reals(Builder& b, Value* x) { return is_float(x->dtype()) ? x : b.cast(x, DType::f64); }

Value* l2_norm(Builder& b, Value* x, const Axes& axes) {
  return b.cast(b.unary(sum_of_squares(b, as_reals(b, x), axes), {UnaryKind::sqrt}), x->dtype());
}

Value* log_sum(Builder& b, Value* x, const Axes& axes) {
  return b.cast(b.unary(sum_over(b, as_reals(b, x), axes), {UnaryKind::log}), x->dtype());
}

Value* log_sum_exp(Builder& b, Value* x, const Axes& axes) {
  const DType dtype = x->dtype();
  x = as_reals(b, x);
  // The shift is kept finite, so that infinities do not cancel into NaN.
  const float most = dtype == DType::f16 ? 65504 : std::numeric_limits<float>::max() / 2;
  Value* shift = b.unary(reduce(b, x, AxisFunction::max, axes), {UnaryKind::clip, -most, most});
  return b.cast(b.plus(log_sum(b, b.unary(b.minus(x, shift), {UnaryKind::exp}), axes), shift),
                dtype);
}

struct Reduce final : Composite {
  using Formula = Value* (*)(Builder&, Value*, const Axes&);

  Formula formula;
  bool keep_axes;
  bool none_means_none;

  Reduce(Attributes& a, Formula function)
      : formula(function),
        keep_axes(a.flag("keepdims", true)),
        none_means_none(a.flag("noop_with_empty_axes")) {
    takes_argument(1, a.tensor("axes"));
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Axes axes = normalize_axes(in.integers(1), in[0]->rank());
    if (axes.empty() && !none_means_none) axes = first_indices(in[0]->rank());
    Value* y = formula(b, in[0], axes);
    Shape shape;
    for (Index axis = 0; axis < y->rank(); ++axis) {
      if (keep_axes || std::ranges::count(axes, axis) == 0) shape.push_back(y->shape()[axis]);
    }
    return {b.reshape(y, shape)};
  }
};

struct GlobalPool final : Composite {
  AxisFunction function;
  float p = 1;  ///< For the sum, which is GlobalLpPool's.

  GlobalPool(Attributes& a, AxisFunction kind) : function(kind) {
    if (kind == AxisFunction::sum) p = a.real("p", 2);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.ranked(0, 2);
    Axes axes = first_indices(x->rank());
    axes.erase(axes.begin(), axes.begin() + 2);
    if (function != AxisFunction::sum) return {reduce(b, x, function, axes)};
    x = b.binary(BinaryKind::pow, b.unary(x, {UnaryKind::abs}), b.filled(p, x->dtype()));
    return {b.binary(BinaryKind::pow, sum_over(b, x, axes), b.filled(1.0 / p, x->dtype()))};
  }
};

/// CumSum and CumProd.
struct Cumulative final : Composite {
  BinaryKind function;
  bool exclusive;
  bool reversed;

  Cumulative(Attributes& a, BinaryKind kind)
      : function(kind), exclusive(a.flag("exclusive")), reversed(a.flag("reverse")) {
    takes_argument(1);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const Index axis = normalize_axis(in.integer(1), in[0]->rank());
    Value* x = reversed ? b.reverse(in[0], axis) : in[0];
    if (exclusive)
      x = b.pad(x, axis, 1, -1, b.filled(function == BinaryKind::add ? 0 : 1, x->dtype()));
    x = b.add(Accumulate(function, axis, true), {x});
    return {reversed ? b.reverse(x, axis) : x};
  }
};

struct LogCumSumExp final : Operator {
  Index axis;

  explicit LogCumSumExp(Attributes& a) : axis(a.integer("axis", 0)) {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    return TensorTypes{inputs.type(0)};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Lines lines(inputs.shape(0), axis);
    Reals y = reals(inputs.value(0));
    for (Index line = 0; line < lines.count(); ++line) {
      for (Index i = 1; i < lines.length; ++i) {
        const double before = y[lines.at(line, i - 1)];
        double& x = y[lines.at(line, i)];
        const double gap = x == before ? 0 : std::abs(x - before);
        x = std::max(x, before) + std::log1p(std::exp(-gap));
      }
    }
    store(y, outputs[0]);
  }
};

/// Softmax, LogSoftmax and Hardmax.
struct Softmax final : Composite {
  std::string name;
  bool spans_later_axes;  ///< Before opset 13, all axes from `axis` on count as one.
  Index stated_axis;

  explicit Softmax(Attributes& a)
      : name(a.source().op_type),
        spans_later_axes(a.opset() < 13),
        stated_axis(a.integer("axis", spans_later_axes ? 1 : -1)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    const Index axis = normalize_axis(stated_axis, in[0]->rank());
    Value* x = spans_later_axes ? b.merge_axes(in[0], axis, in[0]->rank()) : in[0];
    if (name == "Softmax") {
      x = b.along(x, AxisFunction::softmax, axis);
    } else if (name == "LogSoftmax") {
      x = b.add(LogSoftmax(axis), {x});
    } else if (x->size() > 0) {
      Value* places = counted(b, {x->shape()[axis]});
      Value* best = call(b, "ArgMax", {x}, {{"axis", axis}});
      x = b.cast(call(b, "Equal", {best, b.spread(places, axis, x->rank())}), x->dtype());
    }
    return {b.reshape(x, in[0]->shape())};
  }
};

}  // namespace

Definitions reduction_operators() {
  using enum AxisFunction;
  return {
      {"CumProd", bind<Cumulative, BinaryKind::multiply>, always},
      {"CumSum", bind<Cumulative, BinaryKind::add>, always},
      {"GlobalAveragePool", bind<GlobalPool, mean>, always},
      {"GlobalLpPool", bind<GlobalPool, sum>, always},
      {"GlobalMaxPool", bind<GlobalPool, max>, always},
      {"Hardmax", bind<Softmax>, always},
      {"LogCumSumExp", bind<LogCumSumExp>},
      {"LogSoftmax", bind<Softmax>, always},
      {"ReduceL1", bind<Reduce, l1_norm>, always},
      {"ReduceL2", bind<Reduce, l2_norm>, always},
      {"ReduceLogSum", bind<Reduce, log_sum>, always},
      {"ReduceLogSumExp", bind<Reduce, log_sum_exp>, always},
      {"ReduceMax", bind<Reduce, plain<max>>, always},
      {"ReduceMean", bind<Reduce, plain<mean>>, always},
      {"ReduceMin", bind<Reduce, plain<min>>, always},
      {"ReduceProd", bind<Reduce, product>, always},
      {"ReduceSum", bind<Reduce, plain<sum>>, always},
      {"ReduceSumSquare", bind<Reduce, sum_of_squares>, always},
      {"Softmax", bind<Softmax>, always},
  };
}

}  // namespace tercel::onnx
