#include "ops/indexed.h"

#include <algorithm>
#include <cmath>

#include "ops/integer_functions.h"
#include "ops/pointwise.h"
#include "ops/reference.h"

namespace tercel {
namespace {

/// Where each element of `layout` lies, in row-major order, moved along an axis by its index.
std::vector<Index> indexed_offsets(const Layout& layout, const Tensor& indices, Index length,
                                   Index stride) {
  std::vector<Index> offsets = integers(broadcast(indices, layout.shape));
  Shape at(layout.shape.size(), 0);
  for (Index& offset : offsets) {
    offset = checked_index(offset, length) * stride;
    for (Index axis = 0; axis < layout.rank(); ++axis) offset += at[axis] * layout.strides[axis];
    next_position(at, layout.shape);
  }
  return offsets;
}

void expect_indices(const Operands& inputs) {
  if (inputs.dtype(1) == DType::i32 || inputs.dtype(1) == DType::i64) return;
  fail("indices must be int32 or int64, but are {}", to_string(inputs.dtype(1)));
}

}  // namespace

Gather::Source Gather::source(const Layout& data, const Shape& output) const {
  const Index own = axis - (std::ssize(output) - data.rank());
  Layout starts = data;
  starts.shape[own] = 1;
  starts = starts.broadcast_to(output);
  starts.strides[axis] = 0;
  return {starts, data.shape[own], data.strides[own]};
}

std::optional<TensorTypes> Gather::infer(const Operands& inputs) const {
  expect_indices(inputs);
  Shape starts = inputs.shape(0);
  starts.at(axis - std::max<Index>(inputs.type(1).rank() - std::ssize(starts), 0)) = 1;
  return TensorTypes{{inputs.dtype(0), broadcast_shapes(starts, inputs.shape(1))}};
}

void Gather::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Shape shape = outputs[0].shape();
  auto [starts, length, stride] = source(Layout::row_major(inputs.shape(0)), shape);

  // Last axes that no index varies along are copied whole.
  const Tensor& indices = inputs.value(1);
  Shape outer = indices.shape();
  Index width = size_of(inputs.dtype(0));
  for (; starts.rank() > axis + 1 && outer.back() == 1; outer.pop_back()) {
    width *= starts.shape.back();
    starts.shape.pop_back();
  }
  const std::byte* from = inputs.value(0).bytes().data();
  std::byte* to = outputs[0].mutable_bytes().data();
  for (const Index offset : indexed_offsets(starts, indices.reshaped(outer), length, stride)) {
    to = std::copy_n(from + offset * size_of(inputs.dtype(0)), width, to);
  }
}

bool Scatter::has_kernels_for(const Node& node) const {
  const DType dtype = node.output()->dtype();
  return is_kernel_type(dtype) &&
         (!reduction || is_float(dtype) || dtype == DType::i32 || dtype == DType::i64);
}

std::optional<TensorTypes> Scatter::infer(const Operands& inputs) const {
  expect_indices(inputs);
  expect_same_dtype(inputs, 2);
  Shape updates = inputs.shape(0);
  updates.at(axis) = inputs.shape(2).at(axis);
  expect_shape(inputs, 1, updates);
  expect_shape(inputs, 2, updates);
  return TensorTypes{inputs.type(0)};
}

void Scatter::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Tensor& data = inputs.value(0);
  const auto [starts, length, stride] =
      Gather(axis).source(Layout::row_major(data.shape()), inputs.shape(2));
  const std::vector<Index> offsets = indexed_offsets(starts, inputs.value(1), length, stride);
  const auto scatter = [&]<class T>(T (*combine)(BinaryKind, T, T)) {
    std::vector<T> result = data.to_vector<T>();
    const std::vector<T> updates = inputs.value(2).to_vector<T>();
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      T& element = result[offsets[i]];
      element = reduction ? combine(*reduction, element, updates[i]) : updates[i];
    }
    outputs[0] = Tensor::from(data.shape(), result).cast(data.dtype());
  };
  if (is_float(data.dtype()))
    return scatter(static_cast<double (*)(BinaryKind, double, double)>(apply));
  if (data.dtype() == DType::u64) return scatter(apply_to_integers<std::uint64_t>);
  scatter(apply_to_integers<Index>);
}

bool Rank::has_kernels_for(const Node& node) const {
  // Kernels sort an element and its position as one word of 64 bits.
  const DType dtype = node.input(0)->dtype();
  const bool is_narrow = is_kernel_float(dtype) || dtype == DType::i32 || dtype == DType::u8 ||
                         dtype == DType::boolean;
  return is_narrow && node.input(0)->shape()[axis] < Index{1} << 30;
}

std::optional<TensorTypes> Rank::infer(const Operands& inputs) const {
  Shape shape = inputs.shape(0);
  if (count < 0 || count > shape.at(axis))
    fail("cannot take the best {} of {}", count, shape[axis]);
  shape[axis] = count;
  return TensorTypes{{DType::i64, shape}};
}

void Rank::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Lines in(inputs.shape(0), axis);
  const Lines out(outputs[0].shape(), axis);
  const Exacts x = exacts(inputs.value(0));
  const std::span<Index> indices = outputs[0].mutable_values<Index>();
  for (Index line = 0; line < in.count() && count > 0; ++line) {
    const long double* values = &x[in.at(line, 0)];
    std::vector<Index> order = first_indices(in.length);
    std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](Index i, Index j) {
      if (is_below(values[i * in.inner], values[j * in.inner])) return !largest;
      return is_below(values[j * in.inner], values[i * in.inner]) ? largest : i < j;
    });
    for (Index i = 0; i < count; ++i) indices[out.at(line, i)] = order[i];
  }
}

Need Sample::output_need(const Node& node) const {
  // Aligning the pixels of a few channels would only spread them out.
  constexpr Index least_aligned = 8;
  return {node.output()->shape().back() >= least_aligned ? Form::rows : Form::any, Floats::native};
}

std::optional<TensorTypes> Sample::infer(const Operands& inputs) const {
  expect_float(inputs, 0);
  expect_rank(inputs, 0, 4);
  expect_rank(inputs, 1, 4);
  const Shape& images = inputs.shape(0);
  const Shape& points = inputs.shape(1);
  expect_shape(inputs, 1, {images[0], points[1], points[2], 2});
  expect_shape(inputs, 2, {images[0], points[1], points[2]});
  return TensorTypes{{inputs.dtype(0), {images[0], points[1], images[3]}}};
}

void Sample::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Shape& shape = inputs.shape(0);
  const Index channels = shape[3];
  const Index samples_each = inputs.shape(1)[2];
  const Reals images = reals(inputs.value(0));
  const Reals points = reals(inputs.value(1));
  const Reals weights = inputs.has(2) ? reals(inputs.value(2)) : Reals(points.size() / 2, 1);
  Reals y(outputs[0].size());
  for (Index sample = 0; sample < std::ssize(weights) && channels > 0; ++sample) {
    const Index sum = sample / samples_each;
    const double at_x = points[2 * sample];
    const double at_y = points[2 * sample + 1];
    for (int corner = 0; corner < 4; ++corner) {
      const int down = corner / 2;
      const double row = std::floor(at_y) + down;
      const double column = std::floor(at_x) + corner % 2;
      const double weight =
          weights[sample] * (1 - std::abs(at_y - row)) * (1 - std::abs(at_x - column));
      // Times zero, an infinite neighbour would spoil a pixel that is hit exactly.
      if (!(row >= 0 && row < shape[1] && column >= 0 && column < shape[2]) || weight == 0)
        continue;
      const Index image = sum / outputs[0].shape()[1];
      const Index pixel =
          (image * shape[1] + static_cast<Index>(row)) * shape[2] + static_cast<Index>(column);
      for (Index c = 0; c < channels; ++c)
        y[sum * channels + c] += weight * images[pixel * channels + c];
    }
  }
  store(y, outputs[0]);
}

}  // namespace tercel
