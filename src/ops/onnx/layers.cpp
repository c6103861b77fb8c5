// Convolutions, and the attributes of windows.

#include "ops/onnx/layers.h"

#include <algorithm>

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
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

std::vector<WindowAxis> resolve_transposed(const Window& window, const Shape& x,
                                           const Shape& weights, Shape extra, const Shape& wanted) {
  // With this padding a window fits any input.
  const Window fitting{window.kernel, window.strides, window.dilations, {}, AutoPad::same_upper};
  std::vector<WindowAxis> axes = fitting.resolve(x, weights);
  const std::size_t rank = axes.size();
  const Shape pads = window.pads.empty() ? Shape(2 * rank, 0) : window.pads;
  if (extra.empty()) extra.resize(rank);
  if (extra.size() != rank || (!wanted.empty() && wanted.size() < rank)) {
    fail("'output_padding' and 'output_shape' need {} values", rank);
  }
  if (pads.size() != 2 * rank) fail("'pads' needs {} values, but has {}", 2 * rank, pads.size());
  for (const Shape& list : {pads, extra, wanted}) {
    for (const Index value : list) element_count({&value, 1});  // Refuses negative and huge ones.
  }
  const bool is_same =
      window.auto_pad == AutoPad::same_upper || window.auto_pad == AutoPad::same_lower;
  for (std::size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = axes[i];
    const Index full = element_count(Shape{axis.input, axis.stride}) - axis.stride + extra[i] +
                       (axis.kernel - 1) * axis.dilation + 1;
    if (wanted.empty() && !is_same) {
      axis.pad_begin = pads[i];
      axis.output = full - pads[i] - pads[rank + i];
    } else {
      axis.output = wanted.empty() ? axis.input * axis.stride : wanted[wanted.size() - rank + i];
      const Index total = std::max<Index>(full - axis.output, 0);
      axis.pad_begin = window.auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
    }
    if (axis.output < 1) fail("its padding leaves no output");
  }
  return axes;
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
    const std::vector<WindowAxis> axes = resolve_transposed(
        stated.window, x->shape(), in.ranked(1, 3)->shape(), output_padding, output_shape);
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
    expect_rank(inputs, 1, 1);
    expect_rank(inputs, 2, 1);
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

std::unique_ptr<Operator> bind_conv(Attributes& a) { return std::make_unique<Conv>(read_conv(a)); }

}  // namespace

Definitions layer_operators() {
  return {
      {"Col2Im", bind<Col2Im>},
      {"Conv", bind_conv, always},
      {"ConvTranspose", bind<ConvTranspose>, always},
  };
}

}  // namespace tercel::onnx
