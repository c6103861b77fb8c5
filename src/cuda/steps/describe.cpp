#include "cuda/steps/describe.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/conv_problem.h"

namespace tercel::cuda {

Element element_of(DType dtype) {
  if (dtype == DType::f32) return Element::f32;
  if (dtype == DType::f16) return Element::f16;
  if (dtype != DType::u8)
    fail(ErrorKind::unsupported, "the GPU has no kernel for {}; use --device cpu",
         to_string(dtype));
  return Element::u8;
}

Sliding sliding(const WindowAxis& axis) {
  return {narrow(axis.input),  Divisor(axis.output),  Divisor(axis.kernel),
          narrow(axis.stride), narrow(axis.dilation), narrow(axis.pad_begin)};
}

Images images_of(const View& view) {
  return {.image_stride = narrow(view.strides[0]),
          .row_stride = narrow(view.strides[2]),
          .column_stride = narrow(view.strides[3]),
          .channel_stride = narrow(view.strides[1]),
          .element = element_of(view.dtype)};
}

Pixels pixels_of(const Node& node, const Value* value) {
  if (value == nullptr) return {};
  // A lone pixel has no stride of its own, but the copy engine wants an aligned one.
  return {nullptr, narrow(round_up(pixel_stride(node, *value), 16 / size_of(value->view->dtype)))};
}

Loops::Loops(std::vector<Layout> layouts) : layouts_(merge_axes(std::move(layouts))) {
  if (rank() > max_axes) {
    fail(ErrorKind::unsupported, "the GPU walks at most {} separate axes, not {}; use --device cpu",
         max_axes, rank());
  }
  arrange(no_axis, rank() - 1);
}

Index Loops::closest_axis(std::size_t layout) const {
  Index closest = rank() - 1;
  for (Index axis = rank() - 2; axis >= 0; --axis) {
    const Index here = std::abs(stride(layout, axis));
    const Index best = std::abs(stride(layout, closest));
    if (here != 0 && (best == 0 || here < best)) closest = axis;
  }
  return closest;
}

void Loops::arrange(Index run_axis, Index first_axis) {
  run_axis_ = run_axis;
  order_ = {first_axis};
  for (Index axis = rank() - 1; axis >= 0; --axis) {
    if (axis != first_axis) order_.push_back(axis);
  }
}

Walk Loops::walk() const {
  Walk walk{.rank = narrow(rank()), .count = 1};
  for (Index i = 0; i < rank(); ++i) {
    walk.sizes[i] = Divisor(ceil_div(size(order_[i]), order_[i] == run_axis_ ? run_length : 1));
    walk.count *= walk.sizes[i].value();
  }
  return walk;
}

Strides Loops::strides(std::size_t layout) const {
  Strides result{};
  for (Index i = 0; i < rank(); ++i) {
    result.along[i] = narrow(stride(layout, order_[i]) * (order_[i] == run_axis_ ? run_length : 1));
  }
  return result;
}

Strides Loops::run_starts() const {
  Strides result{};
  for (Index i = 0; i < rank(); ++i) result.along[i] = order_[i] == run_axis_ ? run_length : 0;
  return result;
}

Strided Loops::strided(std::size_t layout, DType dtype) const {
  return strided(layout, dtype, stride(layout, run_axis_), 0);
}

Strided Loops::strided(std::size_t layout, DType dtype, Index run_stride, Index step) const {
  Strided result{nullptr, strides(layout), narrow(run_stride), element_of(dtype)};
  const auto is_aligned = [&](Index elements) {
    return elements % std::min<Index>(run_length, 16 / size_of(dtype)) == 0;
  };
  result.in_vectors = run_stride == 1 && is_aligned(layouts_[layout].offset) && is_aligned(step);
  for (Index i = 0; i < rank(); ++i) {
    if (size(order_[i]) > 1 && !is_aligned(result.strides.along[i])) result.in_vectors = false;
  }
  return result;
}

}  // namespace tercel::cuda
