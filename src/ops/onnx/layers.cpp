// Convolutions, pools and matrix products.

#include "ops/onnx/layers.h"

#include <algorithm>

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/pool.h"
#include "ops/reference.h"

namespace tercel::onnx {

Window read_window(Attributes& a) {
  const std::string_view padding =
      a.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  Window window{a.integers("kernel_shape"), a.integers("strides"), a.integers("dilations"),
                a.integers("pads")};
  if (padding == "SAME_UPPER") window.auto_pad = AutoPad::same_upper;
  if (padding == "SAME_LOWER") window.auto_pad = AutoPad::same_lower;
  if (padding == "VALID") window.auto_pad = AutoPad::valid;
  return window;
}

Conv read_conv(Attributes& a) {
  Conv conv;
  conv.window = read_window(a);
  conv.groups = a.count("group", 1);
  return conv;
}

namespace {

/// A transposed convolution of stride s is an ordinary one that makes s phases of each output
/// channel, which are then interleaved: output q s + r is the sum over j of x[q - j] w[j s + r].
struct ConvTranspose final : Composite {
  Conv stated;
  Shape output_padding;
  Shape output_shape;

  explicit ConvTranspose(Attributes& a)
      : stated(read_conv(a)),
        output_padding(a.integers("output_padding")),
        output_shape(a.integers("output_shape")) {}

  /// The axes, with `output` the size of the result and `pad_begin` what is cut from its start.
  std::vector<WindowAxis> resolve(const Shape& x, const Shape& weights) const {
    Window window = stated.window;
    window.auto_pad = AutoPad::same_upper;  // Checks the attributes, and fits any input.
    std::vector<WindowAxis> axes = window.resolve(x, weights);
    const std::size_t rank = axes.size();
    const Shape extra = output_padding.empty() ? Shape(rank, 0) : output_padding;
    if (extra.size() != rank || (!output_shape.empty() && output_shape.size() < rank)) {
      fail("'output_padding' and 'output_shape' need {} values", rank);
    }
    element_count(extra);
    element_count(output_shape);
    const AutoPad padding = stated.window.auto_pad;
    const Shape pads = window.pads.empty() ? Shape(2 * rank, 0) : window.pads;
    for (std::size_t i = 0; i < rank; ++i) {
      WindowAxis& axis = axes[i];
      const Index full = element_count(Shape{axis.input, axis.stride}) - axis.stride + extra[i] +
                         (axis.kernel - 1) * axis.dilation + 1;
      if (output_shape.empty() && (padding == AutoPad::none || padding == AutoPad::valid)) {
        axis.pad_begin = pads[i];
        axis.output = full - pads[i] - pads[rank + i];
      } else {
        axis.output = output_shape.empty() ? axis.input * axis.stride
                                           : output_shape[output_shape.size() - rank + i];
        const Index total = std::max<Index>(full - axis.output, 0);
        axis.pad_begin = padding == AutoPad::same_upper ? total / 2 : total - total / 2;
      }
      if (axis.output < 1) fail("its padding leaves no output");
    }
    return axes;
  }

  /// [C, K / groups, kernel...] -> [groups * phases * K / groups, C / groups, taps...].
  Value* phase_weights(Builder& b, Value* weights, const std::vector<WindowAxis>& axes) const {
    Value* zero = b.filled(0, weights->dtype());
    weights = b.split_axis(weights, 0, {stated.groups, weights->shape()[0] / stated.groups});
    std::vector<Index> phases;
    std::vector<Index> taps;
    for (const WindowAxis& axis : axes) {
      const Index at = 3 + 2 * std::ssize(taps);
      const Index count = ceil_div((axis.kernel - 1) * axis.dilation + 1, axis.stride);
      weights = b.split_axis(weights, at, {axis.kernel, 1});
      weights = b.merge_axes(b.pad(weights, at + 1, 0, axis.dilation - 1, zero), at, at + 2);
      weights = b.pad(weights, at, 0, count * axis.stride - axis.kernel * axis.dilation, zero);
      weights = b.reverse(b.split_axis(weights, at, {count, axis.stride}), at);
      taps.push_back(at);
      phases.push_back(at + 1);
    }
    std::vector<Index> order{0};
    for (const Shape& part : {phases, Shape{2, 1}, taps}) {
      order.insert(order.end(), part.begin(), part.end());
    }
    return b.merge_axes(b.transpose(weights, order), 0, std::ssize(axes) + 2);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    const std::vector<WindowAxis> axes = resolve(x->shape(), in.ranked(1, 3)->shape());
    const Index rank = std::ssize(axes);
    Values operands{x, phase_weights(b, in[1], axes)};
    const Index filters = in[1]->shape()[1];
    Shape channels{stated.groups};
    for (const WindowAxis& axis : axes) channels.push_back(axis.stride);
    channels.push_back(filters);
    if (in.has(2)) {
      Shape once(rank + 2, 1);
      once.front() = stated.groups;
      once.back() = filters;
      operands.push_back(b.merge_axes(b.broadcast(b.reshape(in[2], once), channels), 0, rank + 2));
    }

    Conv conv;
    conv.groups = stated.groups;
    conv.window.pads.resize(2 * rank);
    Shape starts;
    for (Index i = 0; i < rank; ++i) {
      const WindowAxis& axis = axes[i];
      const Index reach = operands[1]->shape()[2 + i] - 1;
      const Index first = std::min({axis.pad_begin / axis.stride, reach, axis.input - 1});
      const Index last = ceil_div(axis.pad_begin + axis.output, axis.stride);
      conv.window.pads[i] = reach - first;
      conv.window.pads[rank + i] = std::max<Index>(last - axis.input, 0);
      starts.push_back(axis.pad_begin - first * axis.stride);
    }

    // [N, groups, phases..., filters, positions...] -> [N, groups, filters, (position, phase)...]
    Value* y = b.split_axis(b.add(conv, operands), 1, channels);
    std::vector<Index> order{0, 1, rank + 2};
    Shape shape{x->shape()[0], stated.groups * filters};
    for (Index i = 0; i < rank; ++i) {
      order.insert(order.end(), {rank + 3 + i, 2 + i});
      shape.push_back(y->shape()[rank + 3 + i] * axes[i].stride);
    }
    y = b.reshape(b.transpose(y, order), shape);
    for (Index i = 0; i < rank; ++i) y = b.slice(y, 2 + i, starts[i], axes[i].output);
    return {y};
  }
};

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

std::unique_ptr<Operator> bind_conv(Attributes& a) { return std::make_unique<Conv>(read_conv(a)); }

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
    Window fitting = window;
    fitting.auto_pad = AutoPad::same_upper;
    const std::vector<WindowAxis> axes = fitting.resolve(in[0]->shape());
    Shape shape = in[0]->shape();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      shape[2 + i] =
          element_count(Shape{axes[i].input, axes[i].stride}) - axes[i].stride + axes[i].kernel;
      if (!window.pads.empty()) shape[2 + i] -= window.pads[i] + window.pads[axes.size() + i];
    }
    if (in.has(2)) shape = in.integers(2);
    const Shape flat{in[0]->size()};
    Value* zeros = b.filled(0, in[0]->dtype(), {element_count(shape)});
    Value* y = call(b, "ScatterElements", {zeros, b.reshape(in[1], flat), b.reshape(in[0], flat)});
    return {b.reshape(y, shape)};
  }
};

/// Adds blocks [N, C * taps, positions] back into the pictures from which a window cut them.
struct Col2Im final : Operator {
  Window stated;

  explicit Col2Im(Attributes& a) : stated(read_window(a)) {}

  std::vector<WindowAxis> resolve(const Operands& inputs) const {
    Window window = stated;
    window.kernel = integers(inputs.value(2));
    Shape picture = integers(inputs.value(1));
    element_count(picture);
    picture.insert(picture.begin(), {1, 1});
    return window.resolve(picture);
  }

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank(inputs, 0, 3);
    if (!inputs.is_known(1) || !inputs.is_known(2)) return std::nullopt;
    const std::vector<WindowAxis> axes = resolve(inputs);
    Shape shape{inputs.shape(0)[0], inputs.shape(0)[1] / tap_count(axes)};
    expect_shape(
        inputs, 0,
        {shape[0], shape[1] * tap_count(axes), element_count(window_output_shape({}, axes))});
    for (const WindowAxis& axis : axes) shape.push_back(axis.input);
    return TensorTypes{{inputs.dtype(0), shape}};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    if (outputs.empty()) fail("it needs the shapes of the picture and of a block");
    const std::vector<WindowAxis> axes = resolve(inputs);
    const Lines out(outputs[0].shape(), 1);
    const Index taps = tap_count(axes);
    const Reals x = reals(inputs.value(0));
    Reals y(outputs[0].size());
    for (Index tap = 0; tap < taps; ++tap) {
      const std::vector<Index> targets = tap_sources(axes, tap);
      for (Index plane = 0; plane < out.outer * out.length; ++plane) {
        const double* block = &x[(plane * taps + tap) * targets.size()];
        for (std::size_t i = 0; i < targets.size(); ++i) {
          if (targets[i] >= 0) y[plane * out.inner + targets[i]] += block[i];
        }
      }
    }
    store(y, outputs[0]);
  }
};

struct MatrixProduct final : Composite {
  Values expand(Builder& b, const Inputs& in) const override { return {b.matmul(in[0], in[1])}; }
};

struct Gemm final : Composite {
  float alpha;
  float beta;
  bool transpose_a;
  bool transpose_b;
  bool flattens;  ///< Caffe2's exports leave that to Gemm. From opset 29 leading axes are kept.

  explicit Gemm(Attributes& a)
      : alpha(a.real("alpha", 1)),
        beta(a.real("beta", 1)),
        transpose_a(a.flag("transA")),
        transpose_b(a.flag("transB")),
        flattens(a.opset() < 29) {
    a.ignore({"broadcast"});
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = flattens ? b.merge_axes(in.ranked(0, 2), 1, in[0]->rank()) : in[0];
    if (transpose_a && x->rank() > 1) x = b.move_axis(x, -1, -2);
    Value* weights = in.ranked(1, 2, 2);
    // Linear takes its weights as they lie, which saves copying what may be most of the model.
    Value* y = transpose_b && weights->constant && x->rank() > 1
                   ? b.add(Linear(), {x, weights})
                   : b.matmul(x, transpose_b ? b.transpose(weights, {1, 0}) : weights);
    y = b.affine(y, alpha);
    if (!in.has(2) || beta == 0) return {y};
    return {b.broadcast(b.plus(y, b.affine(in[2], beta)), y->shape())};
  }
};

}  // namespace

Definitions layer_operators() {
  constexpr std::string_view convolution = "in one or two dimensions, with constant weights";
  constexpr std::string_view pooling = "in one or two dimensions";
  return {
      {"AveragePool", bind_average_pool, pooling},
      {"Col2Im", bind<Col2Im>},
      {"Conv", bind_conv, convolution},
      {"ConvTranspose", bind<ConvTranspose>, convolution},
      {"Gemm", bind<Gemm>, always},
      {"LpPool", bind<LpPool>, pooling},
      {"MatMul", bind<MatrixProduct>, always},
      {"MaxPool", bind_max_pool, "in one or two dimensions, without the indices"},
      {"MaxUnpool", bind<MaxUnpool>},
  };
}

}  // namespace tercel::onnx
