// Pools over a sliding window. The global ones are reductions.

#include <algorithm>

#include "ops/onnx/composite.h"
#include "ops/onnx/layers.h"
#include "ops/onnx/table.h"
#include "ops/pool.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

Pool read_pool(Attributes& a, PoolKind kind) {
  Pool pool;
  pool.kind = kind;
  pool.window = read_window(a);
  pool.window.ceil_mode = a.flag("ceil_mode");
  if (a.is("AveragePool")) pool.pads_are_zeros = a.flag("count_include_pad");
  return pool;
}

/// MaxPool that also says where in its input each maximum is.
struct MaxPoolWithIndices final : Operator {
  Pool pool;
  bool column_major;

  MaxPoolWithIndices(Pool maximum, bool by_columns)
      : pool(std::move(maximum)), column_major(by_columns) {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    const TensorType values = pool.infer(inputs)->front();
    return TensorTypes{values, {DType::i64, values.shape}};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    pool.evaluate(inputs, outputs);
    const std::vector<WindowAxis> axes = pool.window.resolve(inputs.shape(0));
    const Index in_area = Lines(inputs.shape(0), 1).inner;
    const Index area = Lines(outputs[0].shape(), 1).inner;
    const Reals x = reals(inputs.value(0));
    const Reals maxima = reals(outputs[0]);
    const std::span<Index> indices = outputs[1].mutable_values<Index>();
    // Backwards, so that the first of equal values is the one that stays.
    for (Index tap = tap_count(axes) - 1; tap >= 0; --tap) {
      const std::vector<Index> sources = tap_sources(axes, tap);
      for (Index i = 0; i < std::ssize(maxima); ++i) {
        const Index plane = i / area * in_area;
        const Index at = sources[i % area];
        if (at >= 0 && x[plane + at] == maxima[i]) indices[i] = plane + numbered(axes, at);
      }
    }
  }

  Index numbered(const std::vector<WindowAxis>& axes, Index row_major) const {
    if (!column_major) return row_major;
    Index position = 0;
    for (auto axis = axes.rbegin(); axis != axes.rend(); row_major /= axis->input, ++axis) {
      position = position * axis->input + row_major % axis->input;
    }
    return position;
  }
};

std::unique_ptr<Operator> bind_average_pool(Attributes& a) {
  return std::make_unique<Pool>(read_pool(a, PoolKind::average));
}

std::unique_ptr<Operator> bind_max_pool(Attributes& a) {
  const Pool pool = read_pool(a, PoolKind::max);
  const bool column_major = a.flag("storage_order");
  if (a.outputs() > 1) return std::make_unique<MaxPoolWithIndices>(pool, column_major);
  return std::make_unique<Pool>(pool);
}

struct LpPool final : Composite {
  Pool pool;
  float p;

  explicit LpPool(Attributes& a) : pool(read_pool(a, PoolKind::average)), p(a.real("p", 2)) {
    pool.pads_are_zeros = true;
  }

  Values expand(Builder& b, const Inputs& in) const override {
    // With every window inside the padding, each sum is the same multiple of its average.
    const std::vector<WindowAxis> axes = pool.window.resolve(in[0]->shape());
    Pool whole = pool;
    whole.window = {pool.window.kernel, pool.window.strides, pool.window.dilations};
    for (const WindowAxis& axis : axes) whole.window.pads.push_back(axis.pad_begin);
    for (const WindowAxis& axis : axes) {
      const Index reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
      whole.window.pads.push_back(std::max<Index>(reach - axis.input - axis.pad_begin, 0));
    }
    const DType dtype = in[0]->dtype();
    Value* x = b.binary(BinaryKind::pow, b.unary(in[0], {UnaryKind::abs}), b.filled(p, dtype));
    x = b.affine(b.add(whole, {x}), static_cast<float>(tap_count(axes)));
    for (Index i = 0; i < std::ssize(axes); ++i) x = b.slice(x, 2 + i, 0, axes[i].output);
    return {b.binary(BinaryKind::pow, x, b.filled(1.0 / p, dtype))};
  }
};

struct MaxUnpool final : Composite {
  Window window;

  explicit MaxUnpool(Attributes& a) : window(read_window(a)) { takes_argument(2); }

  Values expand(Builder& b, const Inputs& in) const override {
    const Shape& x = in.ranked(0, 3)->shape();
    const Shape shape = in.has(2)
                            ? in.integers(2)
                            : window_output_shape({x[0], x[1]}, resolve_transposed(window, x));
    const Shape flat{in[0]->size()};
    Value* zeros = b.filled(0, in[0]->dtype(), {element_count(shape)});
    Value* y = call(b, "ScatterElements", {zeros, b.reshape(in[1], flat), b.reshape(in[0], flat)});
    return {b.reshape(y, shape)};
  }
};

}  // namespace

Definitions pool_operators() {
  return {
      {"AveragePool", bind_average_pool, always},
      {"LpPool", bind<LpPool>, always},
      {"MaxPool", bind_max_pool, "without the indices"},
      {"MaxUnpool", bind<MaxUnpool>},
  };
}

}  // namespace tercel::onnx
