#pragma once

#include "ops/primitive.h"
#include "ops/region_rule.h"

namespace tercel {

/// Images [N, C, H, W], regions [R, 4] as x1 y1 x2 y2, and the number of each one's image [R] ->
/// [R, C, bins, bins]. A bin is the mean or the maximum of bilinear samples. Kernels take means.
struct RoiAlign final : Primitive {
  static constexpr int most_samples = 1024;  ///< Along each axis of a bin.
  static constexpr int largest_ratio_of_kernels = 32;

  RegionRule rule;
  Shape bins;
  bool averages;

  RoiAlign(const RegionRule& sampling, Shape grid, bool takes_means)
      : rule(sampling), bins(std::move(grid)), averages(takes_means) {}

  std::string describe() const override;
  bool has_kernels_for(const Node& node) const override;
  Need input_need(const Node& /*node*/, std::size_t index) const override {
    return index == 0 ? image_need : Need{.floats = Floats::f32};
  }
  Need output_need(const Node& /*node*/) const override { return image_need; }
  BatchRule batch_rule(const Node& /*node*/) const override { return {.mixes_rows = true}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Where one of some dense images starts. Fails if there is none of that number.
Index image_start(const Shape& images, Index number);

}  // namespace tercel
