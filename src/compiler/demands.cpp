#include "compiler/demands.h"

#include "ops/along_axis.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/pool.h"
#include "ops/quantized.h"
#include "ops/resample.h"
#include "ops/select_boxes.h"
#include "runtime/conv_problem.h"

namespace tercel {
namespace {

using Form = Demand::Form;

bool has_aligned_lines(const View& view, Index adjacent_axis, Index alignment) {
  for (Index axis = 0; axis < view.rank(); ++axis) {
    const Index stride = view.strides[axis];
    const bool fits = axis == adjacent_axis ? stride == 1 : stride >= 0 && stride % alignment == 0;
    if (view.shape[axis] > 1 && !fits) return false;
  }
  return view.offset % alignment == 0;
}

/// The rule that `node` sets for its output, and for its inputs unless `input_demand` differs.
Demand demand_of(const Node& node, const Value& value, const BackendTraits& traits) {
  if (node.as<Pointwise>() || node.as<AlongAxis>()) return {};
  if (node.as<Conv>() || node.as<QuantizedConv>() || node.as<Pool>() || node.as<Resample>()) {
    if (value.dtype() == DType::u8) return {Form::pixels, 1, DType::u8};
    // Sums of integers can be too large or too fine for a narrow float, so their readers decide.
    return node.as<QuantizedConv>() ? Demand{Form::pixels, 1}
                                    : Demand{Form::pixels, 1, traits.dtype};
  }
  if (node.as<Linear>()) return {Form::pixels, value.rank() - 1, traits.dtype};
  if (node.as<MatMul>() || node.as<Attention>()) return {Form::rows, 0, traits.dtype};
  return {Form::row_major, 0, is_float(value.dtype()) ? DType::f32 : value.dtype()};
}

Demand input_demand(const Node& node, std::size_t index, const BackendTraits& traits) {
  if (node.as<MatMul>() && index == 1) return {Form::matrix, 0, traits.dtype};
  if (node.as<SelectBoxes>() || (node.as<Attention>() && index == 3)) return {};
  return demand_of(node, *node.input(index), traits);
}

bool is_packed_by_kernel(const Node& node, std::size_t index) {
  return (node.as<Conv>() || node.as<QuantizedConv>() || node.as<Linear>()) &&
         (index == weights_input || index == bias_input);
}

/// Bytes are aligned to the same addresses as floats.
Index alignment_of(std::optional<DType> dtype, const BackendTraits& traits) {
  return traits.alignment * (dtype == DType::u8 ? size_of(traits.dtype) : 1);
}

}  // namespace

bool Demand::is_met_by(const View& view, const BackendTraits& traits) const {
  if (dtype && view.dtype != *dtype) return false;
  const Index alignment = alignment_of(dtype, traits);
  const Index last = view.rank() - 1;
  switch (form) {
    case Form::any: return true;
    case Form::pixels: return pixel_stride(view, axis) && has_aligned_lines(view, axis, alignment);
    case Form::rows: return has_aligned_lines(view, last, alignment);
    case Form::matrix:
      return has_aligned_lines(view, last, alignment) ||
             has_aligned_lines(view, last - 1, alignment);
    case Form::row_major: break;
  }
  return view.is_row_major() && view.offset % alignment == 0;
}

Layout Demand::layout(const Shape& shape, const std::vector<Index>& preferred_order,
                      const BackendTraits& traits) const {
  if (form == Form::any) return Layout::ordered(shape, preferred_order);
  if (form == Form::row_major) return Layout::row_major(shape);
  const Index innermost = form == Form::pixels ? axis : std::ssize(shape) - 1;
  std::vector<Index> order;
  for (Index other = 0; other < std::ssize(shape); ++other) {
    if (other != innermost) order.push_back(other);
  }
  order.push_back(innermost);
  constexpr Index cache_line = 64;
  const Index element = size_of(dtype.value_or(traits.dtype));
  const bool spreads =
      form == Form::pixels && traits.spreads_pixels && shape[axis] * element % 1024 == 0;
  return Layout::ordered(
      shape, order, spreads ? shape[axis] + cache_line / element : alignment_of(dtype, traits));
}

std::vector<Use> uses_of(const Job& job, const Backend& backend) {
  std::vector<Use> uses;
  for (Node* node : job.nodes) {
    for (std::size_t index = node == &job.first() ? 0 : 1; index < node->inputs.size(); ++index) {
      if (node->input(index) == nullptr || is_packed_by_kernel(*node, index)) continue;
      uses.push_back({node, index, input_demand(*node, index, backend.traits())});
    }
  }
  if (backend.reads_any_layout(job.nodes)) uses.front().demand = {};
  return uses;
}

Demand output_demand(const Job& job, const Value& output, const Backend& backend) {
  return backend.writes_any_layout(job.nodes) ? Demand{} : natural_output(job, output, backend);
}

Demand natural_output(const Job& job, const Value& output, const Backend& backend) {
  return demand_of(job.last(), output, backend.traits());
}

}  // namespace tercel
