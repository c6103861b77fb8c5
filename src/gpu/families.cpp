#include "gpu/families.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/error.h"
#include "ops/along_axis.h"
#include "ops/conv.h"
#include "ops/indexed.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/pool.h"
#include "ops/quantized.h"
#include "ops/resample.h"
#include "ops/roi_align.h"
#include "ops/select_boxes.h"

namespace tercel::gpu {
namespace {

void expect_countable(const Value* value) {
  if (value == nullptr || !value->view) return;
  Index span = 1;
  for (Index axis = 0; axis < value->rank(); ++axis) {
    span += (value->shape()[axis] - 1) * std::abs(value->view->strides[axis]);
  }
  if (std::max(span, value->size()) < std::numeric_limits<int>::max() - (1 << 20)) return;
  fail(ErrorKind::unsupported,
       "a tensor of {} is too large for the GPU, whose limit is 2^31 elements; use a smaller batch",
       to_string(value->shape()));
}

}  // namespace

Family family_of(const Node& node) {
  const auto rank_of = [&](std::size_t input) { return node.input(input)->rank(); };
  if (node.as<Conv>() || node.as<QuantizedConv>() || node.as<Linear>()) return Family::layer;
  if (node.as<Pointwise>()) return Family::pointwise;
  if (is_on_integers(node)) return Family::integers;
  if (node.as<Accumulate>()) return Family::accumulate;
  if (node.as<Gather>()) return Family::gather;
  if (node.as<Scatter>()) return Family::scatter;
  if (node.as<Rank>()) return Family::rank;
  if (node.as<Sample>() || node.as<RoiAlign>()) return Family::sample;
  if (node.as<FitGrid>()) return Family::fit_grid;
  if (node.as<AlongAxis>()) return Family::along_axis;
  if (node.as<Resample>()) return Family::resample;
  if (node.as<Pool>() && rank_of(0) == 4) return Family::pool;
  if (node.as<MatMul>() && rank_of(0) > 1 && rank_of(1) > 1) return Family::matmul;
  if (node.as<Attention>()) return Family::attention;
  if (node.as<SelectBoxes>()) return Family::select_boxes;
  return Family::none;
}

std::optional<QuantizedProblem> problem_of(const Node& layer) {
  const std::optional<ConvProblem> floats = ConvProblem::of(layer);
  return floats ? QuantizedProblem{*floats} : QuantizedProblem::of(layer);
}

bool keeps_order(const Unary& activation) {
  using enum UnaryKind;
  return activation.kind == identity || activation.kind == clip || activation.kind == sigmoid ||
         (activation.kind == leaky_relu && activation.alpha >= 0);
}

void expect_within_reach(Chain chain) {
  for (const Node* node : chain) {
    std::ranges::for_each(node->inputs, expect_countable);
    std::ranges::for_each(node->outputs, expect_countable);
  }
}

}  // namespace tercel::gpu
