// Operators that read pictures at positions that the data decides.

#include <algorithm>
#include <cmath>

#include "ops/indexed.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/interpolation.h"
#include "ops/onnx/layers.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

Taps cubic_taps(double at) {
  Taps taps;
  for (Index i = whole(std::floor(at)) - 1; taps.size() < 4; ++i) {
    taps.push_back({i, cubic_weight(at - i, -0.75)});
  }
  return taps;
}

/// GridSample in every mode and rank.
struct AnyGridSample final : Operator {
  std::string_view mode;
  std::string_view padding;
  bool align_corners;

  explicit AnyGridSample(Attributes& a)
      : mode(a.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})),
        padding(a.choice("padding_mode", {"zeros", "border", "reflection"})),
        align_corners(a.flag("align_corners")) {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank_from(inputs, 0, 3);
    const Shape& x = inputs.shape(0);
    expect_rank(inputs, 1, std::ssize(x));
    Shape shape = inputs.shape(1);
    if (shape.front() != x[0] || shape.back() != std::ssize(x) - 2) {
      fail("a grid of {} does not fit an input of {}", to_string(shape), to_string(x));
    }
    shape.pop_back();
    shape.insert(shape.begin() + 1, x[1]);
    return TensorTypes{{inputs.dtype(0), shape}};
  }

  /// Brings a position inside the axis, unless what lies outside is zeros.
  double padded(double at, Index length) const {
    if (padding == "zeros") return at;
    const double low = align_corners ? 0 : -0.5;
    const double span = align_corners ? length - 1 : length;
    if (padding == "reflection" && span > 0) {
      const double phase = std::fmod(std::abs(at - low), 2 * span);
      at = low + std::min(phase, 2 * span - phase);
    }
    return std::max(std::min(at, length - 1.0), 0.0);
  }

  Taps taps_at(double unit, Index length) const {
    // In FP32, as runtimes do: it decides which way a tie between two pixels falls.
    const auto from_edge = static_cast<float>(unit + 1);
    const auto size = static_cast<float>(length);
    const double at = align_corners ? from_edge / 2 * (size - 1) : (from_edge * size - 1) / 2;
    Taps taps = mode == "nearest"         ? Taps{{whole(std::nearbyint(padded(at, length))), 1}}
                : mode.ends_with("cubic") ? cubic_taps(at)
                                          : linear_taps(padded(at, length));
    for (Tap& tap : taps) tap.position = whole(padded(tap.position, length));
    return taps;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Shape& shape = inputs.shape(0);
    const Index rank = std::ssize(shape) - 2;
    const Lines in(shape, 1);
    const Lines out(outputs[0].shape(), 1);
    const Reals x = reals(inputs.value(0));
    const Reals grid = reals(inputs.value(1));
    Reals y(outputs[0].size());
    for (Index point = 0; point < out.count(); ++point) {
      Stencil stencil;
      // The grid lists the last axis first.
      for (Index axis = 0; axis < rank; ++axis) {
        stencil.extend(shape[2 + axis],
                       taps_at(grid[(point + 1) * rank - 1 - axis], shape[2 + axis]));
      }
      for (Index c = 0; c < in.length; ++c) {
        y[out.at(point, c)] =
            stencil.apply(x.data() + (point / out.inner * in.length + c) * in.inner);
      }
    }
    store(y, outputs[0]);
  }
};

struct GridSample final : Composite {
  AnyGridSample general;

  explicit GridSample(Attributes& a) : general(a) {}

  /// The grid in pixels, within the picture unless what lies outside is zeros. As `taps_at`.
  Value* in_pixels(Builder& b, Value* grid, Index width, Index height) const {
    const auto by_axis = [&](auto of_size) {
      return b.constant(Tensor::from<float>(
          {2}, {of_size(static_cast<float>(width)), of_size(static_cast<float>(height))}));
    };
    const bool aligned = general.align_corners;
    const float low = aligned ? 0 : -0.5F;
    Value* span = by_axis([&](float size) { return aligned ? size - 1 : size; });
    Value* at = b.affine(b.times(b.affine(b.cast(grid, DType::f32), 1, 1), span), 0.5F, low);
    if (general.padding == "reflection") {
      span = b.binary(BinaryKind::max, span, b.filled(1, DType::f32));
      Value* phase =
          b.exact_binary(BinaryKind::remainder, b.unary(b.affine(at, 1, -low), {UnaryKind::abs}),
                         b.affine(span, 2));
      at = b.affine(b.binary(BinaryKind::min, phase, b.minus(b.affine(span, 2), phase)), 1, low);
    }
    if (general.padding != "zeros") {
      at = b.binary(BinaryKind::min, b.unary(at, {UnaryKind::clip, 0, HUGE_VALF}),
                    by_axis([](float size) { return size - 1; }));
    }
    return general.mode == "nearest" ? b.unary(at, {UnaryKind::round}) : at;
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    if (x->rank() != 4 || general.mode.ends_with("cubic") || !is_kernel_float(x->dtype())) {
      return {b.add(general, {x, in[1]})};
    }
    const Shape shape = general.infer(Node{.inputs = {x, in[1]}}.operands())->front().shape;
    Value* points = b.reshape(in_pixels(b, in[1], x->shape()[3], x->shape()[2]),
                              {shape[0], shape[2] * shape[3], 1, 2});
    return {b.reshape(b.move_axis(b.add(Sample(), {b.move_axis(x, 1, 3), points}), 2, 1), shape)};
  }
};

struct AffineGrid final : Composite {
  bool align_corners;

  explicit AffineGrid(Attributes& a) : align_corners(a.flag("align_corners")) { takes_argument(1); }

  Values expand(Builder& b, const Inputs& in) const override {
    if (in[1]->size() < 3) fail("the size needs a batch, channels and spatial axes");
    const Shape size = in.integers(1);
    const Shape area(size.begin() + 2, size.end());
    const Index rank = std::ssize(area);
    // Homogeneous coordinates, the last axis first.
    Tensor points({DType::f64, {element_count(area), rank + 1}});
    Shape at(rank, 0);
    for (auto next = points.mutable_values<double>().begin(), end = next + points.size();
         next != end;) {
      for (Index axis = rank - 1; axis >= 0; --axis) {
        // One position lies in the middle either way, as in PyTorch.
        *next++ = align_corners && area[axis] > 1 ? 2.0 * at[axis] / (area[axis] - 1) - 1
                                                  : (2.0 * at[axis] + 1) / area[axis] - 1;
      }
      *next++ = 1;
      next_position(at, area);
    }
    Value* theta = in.ranked(0, 3, 3);
    if (theta->shape()[1] != rank || !is_float(theta->dtype())) {
      fail("matrices of {} do not fit a size of {}", to_string(*theta->type), to_string(size));
    }
    Value* moved = b.matmul(theta, b.move_axis(b.constant(points.cast(theta->dtype())), 0, 1));
    return {b.split_axis(b.move_axis(moved, 1, 2), 1, area)};
  }
};

/// What each tap of a deformable convolution reads: [N, C, spatial...] with offsets
/// [N, groups * taps * rank, positions...] -> [N, C, taps, positions...].
struct DeformedTaps final : Operator {
  std::vector<WindowAxis> axes;
  Index groups;

  DeformedTaps(std::vector<WindowAxis> window, Index offset_groups)
      : axes(std::move(window)), groups(offset_groups) {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    const Shape& x = inputs.shape(0);
    if (x[1] % groups != 0) fail("{} channels do not make {} offset groups", x[1], groups);
    expect_shape(
        inputs, 1,
        window_output_shape({x[0], element_count(Shape{groups, tap_count(axes), std::ssize(axes)})},
                            axes));
    return TensorTypes{{inputs.dtype(0), window_output_shape({x[0], x[1], tap_count(axes)}, axes)}};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Lines in(inputs.shape(0), 1);
    const Index area = Lines(inputs.shape(1), 1).inner;
    const Index taps = tap_count(axes);
    const Index channels = in.length / groups;
    const Reals x = reals(inputs.value(0));
    const Reals offsets = reals(inputs.value(1));
    Reals y(outputs[0].size());
    for (Index sample = 0; sample < in.outer * groups * taps * area; ++sample) {
      const Index tap = sample / area % taps;
      const double* offset = &offsets[sample / area * std::ssize(axes) * area + sample % area];
      Stencil stencil;
      Index inner_taps = taps;
      Index inner_area = area;
      for (const WindowAxis& axis : axes) {
        inner_taps /= axis.kernel;
        inner_area /= axis.output;
        const Index at = sample / inner_area % axis.output * axis.stride - axis.pad_begin +
                         tap / inner_taps % axis.kernel * axis.dilation;
        stencil.extend(axis.input, linear_taps(at + offset[(&axis - axes.data()) * area]));
      }
      const Index first = sample / area / taps * channels;
      for (Index c = first; c < first + channels; ++c) {
        y[(c * taps + tap) * area + sample % area] = stencil.apply(x.data() + c * in.inner);
      }
    }
    store(y, outputs[0]);
  }
};

struct DeformConv final : Composite {
  Conv stated;
  Index offset_groups;

  explicit DeformConv(Attributes& a)
      : stated(read_conv(a)), offset_groups(a.count("offset_group", 1)) {}

  /// Where each tap reads before it is moved: [positions, taps, 2], x then y.
  static Tensor resting_points(const WindowAxis& rows, const WindowAxis& columns) {
    const Shape walk{rows.output, columns.output, rows.kernel, columns.kernel};
    Tensor points({DType::f32, {rows.output * columns.output, rows.kernel * columns.kernel, 2}});
    const std::span<float> values = points.mutable_values<float>();
    const auto place = [](const WindowAxis& axis, Index position, Index tap) {
      return static_cast<float>(position * axis.stride - axis.pad_begin + tap * axis.dilation);
    };
    Shape at(walk.size(), 0);
    for (std::size_t i = 0; i < values.size(); i += 2, next_position(at, walk)) {
      values[i] = place(columns, at[1], at[3]);
      values[i + 1] = place(rows, at[0], at[2]);
    }
    return points;
  }

  /// Over one axis or three, which Sample does not have.
  Values expand_any_rank(Builder& b, const Inputs& in) const {
    Value* weights = in.ranked(1, 3);
    const std::vector<WindowAxis> axes = stated.window.resolve(in[0]->shape(), weights->shape());
    Value* taps = b.add(DeformedTaps(axes, offset_groups), {in[0], in[2]});
    if (in.has(4)) {
      taps = b.split_axis(taps, 1, {offset_groups, taps->shape()[1] / offset_groups});
      taps = b.merge_axes(
          b.times(taps, b.split_axis(in[4], 1, {offset_groups, 1, tap_count(axes)})), 1, 3);
    }
    Conv mix;
    mix.groups = stated.groups;
    Shape shape(weights->rank(), 1);
    shape[0] = weights->shape()[0];
    shape[1] = size_between(weights->shape(), 1, weights->rank());
    return {b.add(mix, {b.merge_axes(taps, 1, 3), b.reshape(weights, shape), in.optional(3)})};
  }

  /// Samples what each tap reads, and mixes that with a 1x1 convolution.
  Values expand(Builder& b, const Inputs& in) const override {
    if (in[0]->rank() != 4) return expand_any_rank(b, in);
    Value* weights = in.ranked(1, 4, 4);
    const Shape& x = in[0]->shape();
    const std::vector<WindowAxis> axes = stated.window.resolve(x, weights->shape());
    if (x[1] % offset_groups != 0)
      fail("{} channels do not make {} offset groups", x[1], offset_groups);
    const Index lists = x[0] * offset_groups;
    const Index depth = x[1] / offset_groups;
    const Index taps = tap_count(axes);
    const Index area = axes[0].output * axes[1].output;

    // [N, groups * taps * width, rows, columns] -> [N * groups, positions, taps, width].
    const auto by_position = [&](std::size_t input, Index width) {
      const Shape expected =
          window_output_shape({x[0], element_count(Shape{offset_groups, taps, width})}, axes);
      if (in[input]->shape() != expected)
        fail("input {} must be {}, but is {}", input, to_string(expected),
             to_string(in[input]->shape()));
      return b.move_axis(b.reshape(in[input], {lists, taps, width, area}), 3, 1);
    };
    Value* offsets = b.cast(b.reverse(by_position(2, 2), 3), DType::f32);
    Value* points = b.plus(offsets, b.constant(resting_points(axes[0], axes[1])));
    Value* mask = in.has(4) ? b.reshape(by_position(4, 1), {lists, area * taps, 1}) : nullptr;
    Value* images = b.move_axis(b.reshape(in[0], {lists, depth, x[2], x[3]}), 1, 3);
    Value* read =
        b.reshape(b.add(Sample(), {images, b.reshape(points, {lists, area * taps, 1, 2}), mask}),
                  {x[0], offset_groups, axes[0].output, axes[1].output, taps, depth});

    // With one group the weights can follow the samples' order, which then need no copy.
    const Index filters = weights->shape()[0];
    const bool taps_first = stated.groups == 1 && weights->shape()[1] == x[1];
    read = b.transpose(read, taps_first ? Shape{0, 1, 4, 5, 2, 3} : Shape{0, 1, 5, 4, 2, 3});
    if (taps_first)
      weights = b.move_axis(b.reshape(weights, {filters, offset_groups, depth, taps}), 3, 2);
    weights = b.reshape(weights, {filters, size_between(weights->shape(), 1, 4), 1, 1});
    Conv mix;
    mix.groups = stated.groups;
    return {b.add(mix, {b.merge_axes(read, 1, 4), weights, in.optional(3)})};
  }
};

}  // namespace

Definitions sampling_operators() {
  return {
      {"AffineGrid", bind<AffineGrid>, always},
      {"DeformConv", bind<DeformConv>, "in two dimensions"},
      {"GridSample", bind<GridSample>, "in two dimensions, nearest and linear"},
  };
}

}  // namespace tercel::onnx
