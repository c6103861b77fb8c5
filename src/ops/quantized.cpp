#include "ops/quantized.h"

#include <algorithm>
#include <cmath>

#include "ops/pointwise.h"
#include "ops/pool.h"
#include "ops/reference.h"
#include "ops/resample.h"
#include "ops/views.h"

namespace tercel {
namespace {

Tensor quantized(const Tensor& x, const Grid& grid) {
  Tensor y({DType::u8, x.shape()});
  std::ranges::transform(x.values<float>(), y.mutable_values<std::uint8_t>().begin(),
                         [&](float value) { return nearest_byte(grid, value); });
  return y;
}

Tensor dequantized(const Tensor& x, const Grid& grid) {
  Tensor y({DType::f32, x.shape()});
  std::ranges::transform(
      x.values<std::uint8_t>(), y.mutable_values<float>().begin(),
      [&](int byte) { return static_cast<float>(byte - grid.zero) * grid.scale; });
  return y;
}

}  // namespace

std::uint8_t nearest_byte(const Grid& grid, float x) {
  const float byte = std::nearbyint(x / grid.scale) + static_cast<float>(grid.zero);
  return byte > 0 ? static_cast<std::uint8_t>(std::min(byte, 255.0F)) : 0;
}

Pointwise Quantize::spelled_out() const {
  Pointwise chain;
  chain.result = DType::u8;
  // Not a product with the reciprocal: a picture's values often fall exactly between two steps.
  if (grid.scale != 1) chain.steps.push_back({.operand = 1, .binary = BinaryKind::divide});
  chain.steps.push_back({.unary = {UnaryKind::round}});
  if (grid.zero != 0)
    chain.steps.push_back({.unary = {UnaryKind::affine, 1, static_cast<float>(grid.zero)}});
  chain.steps.push_back({.unary = {UnaryKind::clip, 0, 255}});
  return chain;
}

bool Quantize::is_spelled_by(const Node& node) const {
  const auto* chain = node.as<Pointwise>();
  if (chain == nullptr || chain->result != DType::u8 || chain->steps != spelled_out().steps ||
      !is_float(node.input(0)->dtype())) {
    return false;
  }
  if (grid.scale == 1) return true;
  const Value& scale = *node.input(1);
  return scale.constant && scale.size() == 1 && scale.rank() <= node.input(0)->rank() &&
         scale.constant.to_vector<float>().front() == grid.scale;
}

std::optional<TensorTypes> Quantize::infer(const Operands& inputs) const {
  return TensorTypes{{DType::u8, inputs.shape(0)}};
}

void Quantize::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  outputs[0] = quantized(inputs.value(0), grid);
}

std::optional<TensorTypes> Dequantize::infer(const Operands& inputs) const {
  return TensorTypes{{DType::f32, inputs.shape(0)}};
}

void Dequantize::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  outputs[0] = dequantized(inputs.value(0), grid);
}

std::optional<TensorTypes> QuantizedConv::infer(const Operands& inputs) const {
  std::vector<Operand> floats(std::min(inputs.size(), scales_input));
  for (std::size_t i = 0; i < floats.size(); ++i) {
    if (inputs.has(i)) floats[i].type = {DType::f32, inputs.shape(i)};
  }
  TensorType type = conv.infer(Operands(std::move(floats)))->front();
  if (grids.output.has_bytes()) type.dtype = DType::u8;
  return TensorTypes{type};
}

void QuantizedConv::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  Reals weights = reals(inputs.value(weights_input));
  const std::size_t depth = weights.size() / filter_scales.size();
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= filter_scales[i / depth];

  std::vector<Tensor> floats(residual_input + 1);
  floats[data_input] = dequantized(inputs.value(data_input), grids.input);
  if (inputs.has(scales_input)) {
    const std::vector<float> scales = inputs.value(scales_input).to_vector<float>();
    const std::vector<float> zeros = inputs.value(zeros_input).to_vector<float>();
    const std::span bytes = inputs.value(data_input).values<std::uint8_t>();
    const std::span x = floats[data_input].mutable_values<float>();
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::size_t part = i * scales.size() / x.size();
      x[i] = (static_cast<float>(bytes[i]) - zeros[part]) * scales[part];
    }
  }
  floats[weights_input] = Tensor::from(inputs.shape(weights_input), weights);
  if (inputs.has(bias_input)) floats[bias_input] = inputs.value(bias_input);
  if (inputs.has(residual_input)) {
    floats[residual_input] = dequantized(inputs.value(residual_input), grids.residual);
  }
  const Tensor result = tercel::evaluate(conv, std::move(floats)).front();
  outputs[0] = grids.output.has_bytes() ? quantized(result, grids.output) : result;
}

std::array<float, 2> grid_spanning(float low, float high) {
  const float scale = high == low ? 1 : (high - low) / 255;
  return {scale, std::min(std::nearbyint(-low / scale), 255.0F)};
}

std::optional<TensorTypes> FitGrid::infer(const Operands& inputs) const {
  expect_float(inputs, 0);
  expect_rank_from(inputs, 0, 1);
  return TensorTypes{{DType::f32, {inputs.shape(0)[0], 2}}};
}

void FitGrid::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Reals x = reals(inputs.value(0));
  const Index length = Lines(inputs.shape(0), 0).inner;
  for (Index row = 0; row < inputs.shape(0)[0]; ++row) {
    double low = 0;
    double high = 0;
    for (const double value : std::span(x).subspan(row * length, length)) {
      low = apply(BinaryKind::min, low, value);
      high = apply(BinaryKind::max, high, value);
    }
    std::ranges::copy(grid_spanning(static_cast<float>(low), static_cast<float>(high)),
                      &outputs[0].mutable_values<float>()[2 * row]);
  }
}

std::optional<TensorTypes> RoundToGrid::infer(const Operands& inputs) const {
  return TensorTypes{{DType::f32, inputs.shape(0)}};
}

void RoundToGrid::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const auto operand = [&](int i) {
    return broadcast(inputs.value(i), inputs.shape(0)).to_vector<float>();
  };
  const std::vector<float> x = operand(0);
  const std::vector<float> scales = operand(1);
  const std::vector<float> zeros = operand(2);
  const std::span y = outputs[0].mutable_values<float>();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const float byte = std::clamp(std::nearbyint(x[i] / scales[i]) + zeros[i], 0.0F, 255.0F);
    y[i] = (byte - zeros[i]) * scales[i];
  }
}

bool only_selects(const Operator& op) {
  if (const auto* pool = dynamic_cast<const Pool*>(&op)) {
    return pool->kind == PoolKind::max && !pool->pads_are_zeros;
  }
  if (const auto* resample = dynamic_cast<const Resample*>(&op)) {
    const auto copies = [](const ResampleTap& tap) { return tap.fraction == 0; };
    return std::ranges::all_of(resample->rows, copies) &&
           std::ranges::all_of(resample->columns, copies);
  }
  return dynamic_cast<const ViewOperator*>(&op) != nullptr ||
         dynamic_cast<const Concat*>(&op) != nullptr;
}

}  // namespace tercel
