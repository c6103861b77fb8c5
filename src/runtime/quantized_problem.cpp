#include "runtime/quantized_problem.h"

#include <numeric>

#include "ops/quantized.h"

namespace tercel {

std::optional<QuantizedProblem> QuantizedProblem::of(const Node& node) {
  const auto* op = node.as<QuantizedConv>();
  if (op == nullptr) return std::nullopt;
  return QuantizedProblem{ConvProblem::of(op->conv, node), op->grids, op->filter_scales};
}

ConvProblem QuantizedProblem::in_floats() const {
  ConvProblem problem = *this;  // NOLINT(*-slicing)
  if (filter_scales.empty()) return problem;
  std::vector<float> values = weights.to_vector<float>();
  const std::size_t depth = values.size() / filter_scales.size();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= filter_scales[i / depth];
  problem.weights = Tensor::from(weights.shape(), values);
  return problem;
}

QuantizedProblem::Calibration QuantizedProblem::calibration() const {
  const Index depth = weights.size() / out_channels;
  Calibration result;
  for (Index k = 0; k < out_channels; ++k) {
    const std::span filter = weights.values<std::int8_t>().subspan(k * depth, depth);
    const double total =
        grids.input.zero == 0 ? 0 : std::accumulate(filter.begin(), filter.end(), 0);
    const float scale = grids.input.scale * filter_scales[k];
    result.scales.push_back(scale);
    result.shifts.push_back(
        static_cast<float>(bias.values<float>()[k] - total * grids.input.zero * scale));
  }
  return result;
}

}  // namespace tercel
