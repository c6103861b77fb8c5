// Operators that pool regions of interest into grids of one size.

#include <algorithm>
#include <cmath>

#include "ops/indexed.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/interpolation.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

const double* image_at(const Reals& x, const Shape& shape, Index image) {
  if (image < 0 || image >= shape[0])
    fail("a region is of image {}, in a batch of {}", image, shape[0]);
  return x.data() + image * size_between(shape, 1, 4);
}

/// RoiAlign in every mode.
struct AnyRoiAlign final : Operator {
  /// Along each axis of a bin. Regions would have to be far larger than any picture to need more.
  static constexpr Index most_samples = 1024;

  bool averages;
  bool half_pixel;
  Shape bins;
  Index sampling_ratio;
  double scale;

  explicit AnyRoiAlign(Attributes& a)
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
  std::vector<Taps> samples(const double* region, Index axis, Index bin, Index length) const {
    const double start = region[1 - axis] * scale - (half_pixel ? 0.5 : 0);
    const double extent = (region[3 - axis] - region[1 - axis]) * scale;
    const double size = (half_pixel ? extent : std::max(extent, 1.0)) / bins[axis];
    const Index count =
        sampling_ratio > 0 ? sampling_ratio : whole(std::ceil(static_cast<float>(size)));
    if (count > most_samples)
      fail("a region needs more than the limit of {} samples a bin", most_samples);
    std::vector<Taps> all;
    for (Index i = 0; i < count; ++i) {
      const double at = start + (bin + (i + 0.5) / count) * size;
      Taps& taps = all.emplace_back();
      if (at < -1 || at > length) continue;
      taps = linear_taps(std::max(std::min(at, length - 1.0), 0.0));
      // On the last pixel its weight is zero, but that still counts towards a maximum.
      taps.back().position = std::min(taps.back().position, length - 1);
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
      for (const Taps& row : samples(region, 0, cell % out.inner / bins[1], shape[2])) {
        for (const Taps& column : columns) {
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

struct RoiAlign final : Composite {
  static constexpr Index most_samples = 8;

  AnyRoiAlign general;

  explicit RoiAlign(Attributes& a) : general(a) {}

  /// Each sample of each bin as shares of its region: [bins, samples, 2], x then y.
  Tensor shares() const {
    const Index count = general.sampling_ratio;
    const Shape& bins = general.bins;
    const Shape walk{bins[0], bins[1], count, count};
    Tensor result({DType::f32, {bins[0] * bins[1], count * count, 2}});
    const std::span<float> values = result.mutable_values<float>();
    Shape at(walk.size(), 0);
    for (std::size_t i = 0; i < values.size(); i += 2, next_position(at, walk)) {
      values[i] = static_cast<float>((at[1] + (at[3] + 0.5) / count) / bins[1]);
      values[i + 1] = static_cast<float>((at[0] + (at[2] + 0.5) / count) / bins[0]);
    }
    return result;
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const Values inputs{in[0], in[1], in[2]};
    const Index count = general.sampling_ratio;
    if (!general.averages || count < 1 || count > most_samples ||
        !is_kernel_float(in[0]->dtype())) {
      return {b.add(general, inputs)};
    }
    const Shape shape = general.infer(Node{.inputs = inputs}.operands())->front().shape;
    const Shape& x = in[0]->shape();
    const auto pair = [&](Index across, Index down) {
      return b.constant(Tensor::from<Index>({2}, {across, down}).cast(DType::f32));
    };

    Value* corners = b.reshape(b.cast(in[1], DType::f32), {shape[0], 1, 1, 4});
    const auto scale = static_cast<float>(general.scale);
    Value* start = b.slice(corners, 3, 0, 2);
    Value* extent = b.affine(b.minus(b.slice(corners, 3, 2, 2), start), scale);
    if (!general.half_pixel) extent = b.unary(extent, {UnaryKind::clip, 1, HUGE_VALF});
    Value* at = b.plus(b.times(extent, b.constant(shares())),
                       b.affine(start, scale, general.half_pixel ? -0.5F : 0));

    // A sample within a pixel of the picture moves onto it, and one further out counts as zero.
    const auto clamped = [&](float low, Value* high) {
      return b.binary(BinaryKind::min, b.unary(at, {UnaryKind::clip, low, HUGE_VALF}), high);
    };
    Value* is_near = b.compare(BinaryKind::equal, clamped(-1, pair(x[3], x[2])), at);
    is_near = b.exact_binary(BinaryKind::min, b.slice(is_near, 3, 0, 1), b.slice(is_near, 3, 1, 1));
    Value* weights =
        b.affine(b.cast(is_near, DType::f32), 1.0F / static_cast<float>(count * count));

    // The images, one below the other, are one tall picture.
    Value* tops = b.times(b.cast(counted(b, {x[0], 1, 1, 1}), DType::f32), pair(0, x[2]));
    Value* points = b.plus(clamped(0, pair(x[3] - 1, x[2] - 1)),
                           b.gather(tops, b.reshape(in[2], {shape[0], 1, 1, 1}), 0));
    const Index cells = shape[0] * shape[2] * shape[3];
    Value* sums =
        b.add(Sample(), {b.reshape(b.move_axis(in[0], 1, 3), {1, x[0] * x[2], x[3], x[1]}),
                         b.reshape(points, {1, cells, count * count, 2}),
                         b.reshape(weights, {1, cells, count * count})});
    return {b.move_axis(b.reshape(sums, {shape[0], shape[2], shape[3], shape[1]}), 3, 1)};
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

}  // namespace

Definitions region_operators() {
  return {
      {"MaxRoiPool", bind<MaxRoiPool>},
      {"RoiAlign", bind<RoiAlign>, "averaging, with a `sampling_ratio` from 1 to 8"},
  };
}

}  // namespace tercel::onnx
