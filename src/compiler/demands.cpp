#include "compiler/demands.h"

#include "runtime/conv_problem.h"

namespace tercel {
namespace {

bool has_aligned_lines(const View& view, Index adjacent_axis, Index alignment) {
  for (Index axis = 0; axis < view.rank(); ++axis) {
    const Index stride = view.strides[axis];
    const bool fits = axis == adjacent_axis ? stride == 1 : stride >= 0 && stride % alignment == 0;
    if (view.shape[axis] > 1 && !fits) return false;
  }
  return view.offset % alignment == 0;
}

Demand demand_of(const Need& need, const Value& value, const BackendTraits& traits) {
  Demand demand{need.form, need.axis < 0 ? value.rank() + need.axis : need.axis};
  if (!is_float(value.dtype())) {
    if (need.form != Form::any) demand.dtype = value.dtype();
  } else if (need.floats != Floats::any) {
    demand.dtype = need.floats == Floats::native ? traits.dtype : DType::f32;
  }
  return demand;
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
    case Form::any:
    case Form::packed: return true;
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
      if (node->input(index) == nullptr) continue;
      const Need need = backend.input_need(*node, index);
      if (need.form == Form::packed) continue;
      uses.push_back({node, index, demand_of(need, *node->input(index), backend.traits())});
    }
  }
  if (backend.reads_any_layout(job.nodes)) uses.front().demand = {};
  return uses;
}

Demand output_demand(const Job& job, const Value& output, const Backend& backend) {
  return backend.writes_any_layout(job.nodes) ? Demand{} : natural_output(job, output, backend);
}

Demand natural_output(const Job& job, const Value& output, const Backend& backend) {
  return demand_of(job.last().as<Primitive>()->output_need(job.last()), output, backend.traits());
}

}  // namespace tercel
