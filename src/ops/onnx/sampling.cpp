// Operators that read pictures at positions that the data decides.

#include <algorithm>
#include <cmath>

#include "ops/onnx/composite.h"
#include "ops/onnx/layers.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

/// A weighted sum of positions in a plane. It is worked out once and applied to every channel.
class Stencil {
 public:
  struct Tap {
    Index position;
    double weight;
  };
  using Taps = std::vector<Tap>;

  /// Extends the stencil over one more axis, of `length`, along which it reads `taps`.
  void extend(Index length, const Taps& taps) {
    Taps combined;
    for (const Tap& outer : taps_) {
      for (const auto& [at, weight] : taps) {
        if (at >= 0 && at < length)
          combined.push_back({outer.position * length + at, outer.weight * weight});
      }
    }
    taps_ = std::move(combined);
  }

  double apply(const double* plane) const {
    double sum = 0;
    for (const auto& [at, weight] : taps_) sum += weight * plane[at];
    return sum;
  }

  double largest_term(const double* plane) const {
    double largest = taps_.empty() ? 0 : -HUGE_VAL;
    for (const auto& [at, weight] : taps_) largest = std::max(largest, weight * plane[at]);
    return largest;
  }

 private:
  Taps taps_{{0, 1}};
};

/// A position as an integer that is safe to add to.
Index whole(double position) { return convert<std::int32_t>(position); }

Stencil::Taps linear_taps(double at) {
  const double low = std::floor(at);
  return {{whole(low), 1 - (at - low)}, {whole(low) + 1, at - low}};
}

Stencil::Taps cubic_taps(double at) {
  constexpr double a = -0.75;
  Stencil::Taps taps;
  for (Index i = whole(std::floor(at)) - 1; taps.size() < 4; ++i) {
    const double d = std::abs(at - i);
    taps.push_back(
        {i, d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4)});
  }
  return taps;
}

struct GridSample final : Operator {
  std::string_view mode;
  std::string_view padding;
  bool align_corners;

  explicit GridSample(Attributes& a)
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

  Stencil::Taps taps_at(double unit, Index length) const {
    // In FP32, as runtimes do: it decides which way a tie between two pixels falls.
    const auto from_edge = static_cast<float>(unit + 1);
    const auto size = static_cast<float>(length);
    const double at = align_corners ? from_edge / 2 * (size - 1) : (from_edge * size - 1) / 2;
    Stencil::Taps taps = mode == "nearest"
                             ? Stencil::Taps{{whole(std::nearbyint(padded(at, length))), 1}}
                         : mode.ends_with("cubic") ? cubic_taps(at)
                                                   : linear_taps(padded(at, length));
    for (Stencil::Tap& tap : taps) tap.position = whole(padded(tap.position, length));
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
        *next++ = align_corners ? 2.0 * at[axis] / std::max<Index>(area[axis] - 1, 1) - 1
                                : (2.0 * at[axis] + 1) / area[axis] - 1;
      }
      *next++ = 1;
      next_position(at, area);
    }
    Value* theta = in.ranked(0, 3, 3);
    Value* moved = b.matmul(theta, b.move_axis(b.constant(points.cast(theta->dtype())), 0, 1));
    return {b.split_axis(b.move_axis(moved, 1, 2), 1, area)};
  }
};

const double* image_at(const Reals& x, const Shape& shape, Index image) {
  if (image < 0 || image >= shape[0])
    fail("a region is of image {}, in a batch of {}", image, shape[0]);
  return x.data() + image * size_between(shape, 1, 4);
}

struct RoiAlign final : Operator {
  /// Along each axis of a bin. Regions would have to be far larger than any picture to need more.
  static constexpr Index most_samples = 1024;

  bool averages;
  bool half_pixel;
  Shape bins;
  Index sampling_ratio;
  double scale;

  explicit RoiAlign(Attributes& a)
      : averages(a.choice("mode", {"avg", "max"}) == "avg"),
        half_pixel((a.opset() >= 16 || a.has("coordinate_transformation_mode")) &&
                   a.choice("coordinate_transformation_mode",
                            {"half_pixel", "output_half_pixel"}) == "half_pixel"),
        bins{a.count("output_height", 1), a.count("output_width", 1)},
        sampling_ratio(a.integer("sampling_ratio", 0)),
        scale(a.real("spatial_scale", 1)) {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank(inputs, 0, 4);
    const Index regions = inputs.type(2).size();
    expect_shape(inputs, 1, {regions, 4});
    return TensorTypes{{inputs.dtype(0), {regions, inputs.shape(0)[1], bins[0], bins[1]}}};
  }

  /// The taps of each sample that one bin takes along one axis of a region.
  std::vector<Stencil::Taps> samples(const double* region, Index axis, Index bin,
                                     Index length) const {
    const double start = region[1 - axis] * scale - (half_pixel ? 0.5 : 0);
    const double extent = (region[3 - axis] - region[1 - axis]) * scale;
    const double size = (half_pixel ? extent : std::max(extent, 1.0)) / bins[axis];
    const Index count =
        sampling_ratio > 0 ? sampling_ratio : whole(std::ceil(static_cast<float>(size)));
    if (count > most_samples)
      fail("a region needs more than the limit of {} samples a bin", most_samples);
    std::vector<Stencil::Taps> all;
    for (Index i = 0; i < count; ++i) {
      const double at = start + (bin + (i + 0.5) / count) * size;
      all.push_back(at < -1 || at > length
                        ? Stencil::Taps()
                        : linear_taps(std::max(std::min(at, length - 1.0), 0.0)));
    }
    return all;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Shape& shape = inputs.shape(0);
    const Lines out(outputs[0].shape(), 1);
    const Reals x = reals(inputs.value(0));
    const Reals regions = reals(inputs.value(1));
    const std::vector<Index> images = integers(inputs.value(2));
    Reals y(outputs[0].size());
    for (Index cell = 0; cell < out.count(); ++cell) {
      const double* region = &regions[4 * (cell / out.inner)];
      const auto columns = samples(region, 1, cell % bins[1], shape[3]);
      std::vector<Stencil> stencils;
      for (const Stencil::Taps& row : samples(region, 0, cell % out.inner / bins[1], shape[2])) {
        for (const Stencil::Taps& column : columns) {
          stencils.emplace_back().extend(shape[2], row);
          stencils.back().extend(shape[3], column);
        }
      }
      const double* plane = image_at(x, shape, images[cell / out.inner]);
      for (Index c = 0; c < out.length && !stencils.empty(); ++c, plane += shape[2] * shape[3]) {
        double result = averages ? 0 : -HUGE_VAL;
        for (const Stencil& stencil : stencils) {
          result = averages ? result + stencil.apply(plane) / stencils.size()
                            : std::max(result, stencil.largest_term(plane));
        }
        y[out.at(cell, c)] = result;
      }
    }
    store(y, outputs[0]);
  }
};

struct MaxRoiPool final : Operator {
  Shape bins;
  float scale;

  explicit MaxRoiPool(Attributes& a)
      : bins(a.integers("pooled_shape")), scale(a.real("spatial_scale", 1)) {
    if (bins.size() != 2) fail("'pooled_shape' needs two values");
  }

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank(inputs, 0, 4);
    expect_rank(inputs, 1, 2);
    expect_shape(inputs, 1, {inputs.shape(1)[0], 5});
    return TensorTypes{
        {inputs.dtype(0), {inputs.shape(1)[0], inputs.shape(0)[1], bins[0], bins[1]}}};
  }

  /// The positions [first, last) that one bin covers along one axis of a region.
  std::pair<Index, Index> covered(const double* region, Index axis, Index bin, Index length) const {
    const Index start = whole(std::round(region[2 - axis] * scale));
    const Index extent =
        std::max<Index>(whole(std::round(region[4 - axis] * scale)) - start + 1, 1);
    const float size = static_cast<float>(extent) / static_cast<float>(bins[axis]);
    return {std::clamp<Index>(start + whole(std::floor(size * bin)), 0, length),
            std::clamp<Index>(start + whole(std::ceil(size * (bin + 1))), 0, length)};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Shape& shape = inputs.shape(0);
    const Lines out(outputs[0].shape(), 1);
    const Reals x = reals(inputs.value(0));
    const Reals regions = reals(inputs.value(1));
    Reals y(outputs[0].size());
    for (Index cell = 0; cell < out.count(); ++cell) {
      const double* region = &regions[5 * (cell / out.inner)];
      const auto [top, bottom] = covered(region, 0, cell % out.inner / bins[1], shape[2]);
      const auto [left, right] = covered(region, 1, cell % bins[1], shape[3]);
      const double* plane = image_at(x, shape, whole(region[0]));
      for (Index c = 0; c < out.length && top < bottom && left < right;
           ++c, plane += shape[2] * shape[3]) {
        double& result = y[out.at(cell, c)] = -HUGE_VAL;
        for (const double* row = plane + top * shape[3]; row < plane + bottom * shape[3];
             row += shape[3]) {
          result = std::max(result, *std::max_element(row + left, row + right));
        }
      }
    }
    store(y, outputs[0]);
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

  Values expand(Builder& b, const Inputs& in) const override {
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
};

}  // namespace

Definitions sampling_operators() {
  return {
      {"AffineGrid", bind<AffineGrid>, always},
      {"DeformConv", bind<DeformConv>},
      {"GridSample", bind<GridSample>},
      {"MaxRoiPool", bind<MaxRoiPool>},
      {"RoiAlign", bind<RoiAlign>},
  };
}

}  // namespace tercel::onnx
