// Operators that pool regions of interest into grids of one size.

#include <algorithm>
#include <cmath>

#include "ops/onnx/composite.h"
#include "ops/onnx/interpolation.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/roi_align.h"

namespace tercel::onnx {
namespace {

/// ONNX's RoiAlign.
struct AlignRegions final : Composite {
  RoiAlign op;

  explicit AlignRegions(Attributes& a)
      : op(rule_of(a), {a.count("output_height", 1), a.count("output_width", 1)},
           a.choice("mode", {"avg", "max"}) == "avg") {}

  static RegionRule rule_of(Attributes& a) {
    const bool half_pixel = (a.opset() >= 16 || a.has("coordinate_transformation_mode")) &&
                            a.choice("coordinate_transformation_mode",
                                     {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const Index ratio =
        std::clamp<Index>(a.integer("sampling_ratio", 0), 0, RoiAlign::most_samples + 1);
    return {a.real("spatial_scale", 1), half_pixel, static_cast<int>(ratio)};
  }

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.add(op, {in[0], in[1], b.cast(b.reshape(in[2], {in[2]->size()}), DType::i64)})};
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
      const double* plane = x.data() + image_start(shape, whole(region[0]));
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
      {"RoiAlign", bind<AlignRegions>, "averaging, with a `sampling_ratio` of up to 32"},
  };
}

}  // namespace tercel::onnx
