#include "ops/roi_align.h"

#include <algorithm>
#include <cmath>

#include "ops/onnx/interpolation.h"
#include "ops/reference.h"

namespace tercel {
namespace {

/// The taps of each sample that one bin takes along one axis of a region.
std::vector<onnx::Taps> bin_taps(const RoiAlign& op, const double* region, Index axis, Index bin,
                                 Index length) {
  const auto [scale, half_pixel, sampling_ratio] = op.rule;
  const double start = region[1 - axis] * scale - (half_pixel ? 0.5 : 0);
  const double extent = (region[3 - axis] - region[1 - axis]) * scale;
  const double size = (half_pixel ? extent : std::max(extent, 1.0)) / op.bins[axis];
  const Index count =
      sampling_ratio > 0 ? sampling_ratio : onnx::whole(std::ceil(static_cast<float>(size)));
  if (count > RoiAlign::most_samples)
    fail("a region needs more than the limit of {} samples a bin", RoiAlign::most_samples);
  std::vector<onnx::Taps> all;
  for (Index i = 0; i < count; ++i) {
    const double at = start + (bin + (i + 0.5) / count) * size;
    onnx::Taps& taps = all.emplace_back();
    if (at < -1 || at > length) continue;
    taps = onnx::linear_taps(std::max(std::min(at, length - 1.0), 0.0));
    // On the last pixel its weight is zero, but that still counts towards a maximum.
    taps.back().position = std::min(taps.back().position, length - 1);
  }
  return all;
}

}  // namespace

Index image_start(const Shape& images, Index number) {
  if (number < 0 || number >= images[0])
    fail("a region is of image {}, in a batch of {}", number, images[0]);
  return number * size_between(images, 1, 4);
}

std::string RoiAlign::describe() const {
  return text("RoiAlign {}, scale {}, sampling ratio {}", to_string(bins), rule.scale,
              rule.sampling_ratio);
}

bool RoiAlign::has_kernels_for(const Node& node) const {
  return averages && rule.sampling_ratio <= largest_ratio_of_kernels &&
         is_kernel_float(node.input(0)->dtype()) && is_kernel_float(node.input(1)->dtype()) &&
         node.input(2)->dtype() == DType::i64;
}

std::optional<TensorTypes> RoiAlign::infer(const Operands& inputs) const {
  expect_rank(inputs, 0, 4);
  expect_rank(inputs, 2, 1);
  const Index regions = inputs.type(2).size();
  expect_shape(inputs, 1, {regions, 4});
  return TensorTypes{{inputs.dtype(0), {regions, inputs.shape(0)[1], bins[0], bins[1]}}};
}

void RoiAlign::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Shape& shape = inputs.shape(0);
  const Lines out(outputs[0].shape(), 1);
  const Reals x = reals(inputs.value(0));
  const Reals regions = reals(inputs.value(1));
  const std::vector<Index> images = integers(inputs.value(2));
  Reals y(outputs[0].size());
  for (Index cell = 0; cell < out.count(); ++cell) {
    const double* region = &regions[4 * (cell / out.inner)];
    const auto columns = bin_taps(*this, region, 1, cell % bins[1], shape[3]);
    std::vector<onnx::Stencil> stencils;
    for (const onnx::Taps& row : bin_taps(*this, region, 0, cell % out.inner / bins[1], shape[2])) {
      for (const onnx::Taps& column : columns) {
        stencils.emplace_back().extend(shape[2], row);
        stencils.back().extend(shape[3], column);
      }
    }
    const double* plane = x.data() + image_start(shape, images[cell / out.inner]);
    for (Index c = 0; c < out.length && !stencils.empty(); ++c, plane += shape[2] * shape[3]) {
      double result = averages ? 0 : -HUGE_VAL;
      for (const onnx::Stencil& stencil : stencils) {
        result = averages ? result + stencil.apply(plane) / stencils.size()
                          : std::max(result, stencil.largest_term(plane));
      }
      y[out.at(cell, c)] = result;
    }
  }
  store(y, outputs[0]);
}

}  // namespace tercel
