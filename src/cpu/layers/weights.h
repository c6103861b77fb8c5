#pragma once

#include <functional>
#include <string_view>

#include "cpu/kernel.h"
#include "runtime/conv_problem.h"

namespace tercel::cpu {

/// From this many on, weights are not held twice if reading them from the model costs little.
inline constexpr Index large_weights = 384 << 10;

/// Floats in the order in which one kernel reads them.
class Packed {
 public:
  Packed() = default;

  /// Finds them in the cache, or has `pack` write them over zeros. `format` names all that they
  /// depend on besides the instruction set and the problem's weights and groups.
  Packed(const Target& target, const ConvProblem& problem, std::string_view format, Index size,
         const std::function<void(float*)>& pack);

  const float* begin() const { return reinterpret_cast<const float*>(bytes_.bytes().data()); }
  const float* end() const { return begin() + bytes_.size() / Index{sizeof(float)}; }

 private:
  Tensor bytes_;
};

/// Output channels of one group that are multiplied together.
struct Panel {
  Index group;
  Range channels;
  Index weights;  ///< The offset of its words: [tap][input channels][channels, in whole vectors].
};

struct PanelPlan {
  std::vector<Panel> panels;
  Index words = 0;  ///< Of all their weights.
};

/// Cuts each group's output channels into panels of at most `width`, with `depth` rows each.
PanelPlan plan_panels(const ConvProblem& problem, Index width, Index lanes, Index depth);

/// A row for each FP32 filter, of any alignment.
inline Rows<const float> rows_of(const Tensor& filters) {
  return {reinterpret_cast<const float*>(filters.bytes().data()),
          filters.size() / filters.shape()[0]};
}

/// Some of the filters, as rows of a matrix.
Tensor filters_as(const ConvProblem& problem, Range filters, DType dtype);

/// Writes some filters side by side: a row for each input channel and tap, in the model's order.
void transpose_filters(const Microkernels& micro, const ConvProblem& problem, Range filters,
                       Rows<float> to);

/// The bias, followed by enough zeros that a panel's worth can be read from any channel.
std::vector<float> padded_bias(const Microkernels& micro, const ConvProblem& problem);

}  // namespace tercel::cpu
