#include "ops/reference.h"

#include <algorithm>
#include <numeric>

#include "base/copy_bytes.h"

namespace tercel {
namespace {

template <class T>
void store_as(const std::vector<T>& values, Tensor& output) {
  assert(std::ssize(values) == output.size());
  const Tensor wide({dtype_of<T>(), output.shape()}, values.data(), nullptr);
  const Tensor converted = wide.cast(output.dtype());
  copy_bytes(converted.bytes(), output.mutable_bytes().data());
}

Tensor single(const Tensor& tensor) {
  if (tensor.size() != 1) fail("expected a single value, got {}", to_string(tensor.type()));
  return tensor;
}

}  // namespace

Reals reals(const Tensor& tensor) { return tensor.to_vector<double>(); }
std::vector<Index> integers(const Tensor& tensor) { return tensor.to_vector<Index>(); }

Exacts exacts(const Tensor& tensor) {
  const auto widened = [](const auto& values) { return Exacts(values.begin(), values.end()); };
  if (is_float(tensor.dtype())) return widened(reals(tensor));
  if (tensor.dtype() == DType::u64) return widened(tensor.to_vector<std::uint64_t>());
  return widened(integers(tensor));
}

double real_scalar(const Tensor& tensor) { return reals(single(tensor)).front(); }
Index integer_scalar(const Tensor& tensor) { return integers(single(tensor)).front(); }

void store(const Reals& values, Tensor& output) { store_as(values, output); }
void store(const std::vector<Index>& values, Tensor& output) { store_as(values, output); }

void store(const Exacts& values, Tensor& output) {
  if (is_float(output.dtype())) {
    store(Reals(values.begin(), values.end()), output);
    return;
  }
  std::vector<Index> bits;
  bits.reserve(values.size());
  for (const long double x : values) bits.push_back(convert<Index>(x < 0x1p63L ? x : x - 0x1p64L));
  store(bits, output);
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  if (tensor.size() == element_count(shape)) return tensor.reshaped(shape);
  return tensor.gathered(Layout::row_major(tensor.shape()).broadcast_to(shape));
}

Index checked_index(Index index, Index length) {
  if (index < -length || index >= length) fail("index {} is outside an axis of {}", index, length);
  return index < 0 ? index + length : index;
}

Tensor pick(const Tensor& tensor, const std::vector<Index>& positions, const Shape& shape) {
  Tensor result({tensor.dtype(), shape});
  assert(result.size() == std::ssize(positions));
  const Index width = size_of(tensor.dtype());
  const std::byte* from = tensor.bytes().data();
  std::byte* to = result.mutable_bytes().data();
  for (const Index position : positions) to = std::copy_n(from + position * width, width, to);
  return result;
}

void multiply_add(const double* a, const double* b, double* c, Index m, Index k, Index n) {
  if (k == 0) return;  // Empty matrices have no address to count from.
  // A strip of b stays in the cache while every row of a passes over it.
  constexpr Index strip = 256;
  for (Index first = 0; first < n; first += strip) {
    const Index width = std::min(strip, n - first);
    for (Index row = 0; row < m; ++row) {
      double* __restrict sums = c + row * n + first;
      const double* factors = a + row * k;
      const double* terms = b + first;
      Index i = 0;
      for (; i + 4 <= k; i += 4, terms += 4 * n) {
        for (Index j = 0; j < width; ++j) {
          sums[j] += factors[i] * terms[j] + factors[i + 1] * terms[n + j] +
                     factors[i + 2] * terms[2 * n + j] + factors[i + 3] * terms[3 * n + j];
        }
      }
      for (; i < k; ++i, terms += n) {
        for (Index j = 0; j < width; ++j) sums[j] += factors[i] * terms[j];
      }
    }
  }
}

Lines::Lines(const Shape& shape, Index axis) {
  axis = normalize_axis(axis, std::ssize(shape));
  outer = size_between(shape, 0, axis);
  length = shape[axis];
  inner = size_between(shape, axis + 1, std::ssize(shape));
}

Index size_between(const Shape& shape, Index first, Index last) {
  return element_count(std::span(shape.begin() + first, shape.begin() + last));
}

std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void expect_at_most(const Operands& inputs, std::size_t count) {
  for (std::size_t i = count; i < inputs.size(); ++i) {
    if (inputs.has(i)) fail("it has too many inputs; export the model again");
  }
}

void expect_rank(const Operands& inputs, std::size_t index, Index rank) {
  if (inputs.type(index).rank() == rank) return;
  fail("input {} must have rank {}, but is {}", index, rank, to_string(inputs.type(index)));
}

void expect_rank_from(const Operands& inputs, std::size_t index, Index least) {
  if (inputs.type(index).rank() >= least) return;
  fail("input {} must have rank {} or more, but is {}", index, least,
       to_string(inputs.type(index)));
}

void expect_float(const Operands& inputs, std::size_t index) {
  if (is_float(inputs.dtype(index))) return;
  fail("input {} must be floating-point, but is {}", index, to_string(inputs.type(index)));
}

void expect_same_dtype(const Operands& inputs, std::size_t index, std::size_t other) {
  if (inputs.dtype(index) == inputs.dtype(other)) return;
  fail("input {} is {} but input {} is {}; cast one to the other's type", other,
       to_string(inputs.dtype(other)), index, to_string(inputs.dtype(index)));
}

void expect_shape(const Operands& inputs, std::size_t index, const Shape& shape) {
  if (!inputs.has(index) || inputs.shape(index) == shape) return;
  fail("input {} must have the shape {}, but has {}", index, to_string(shape),
       to_string(inputs.shape(index)));
}

void expect_broadcasts_to(const Operands& inputs, std::size_t index, const Shape& shape) {
  if (!inputs.has(index) || broadcast_shapes(inputs.shape(index), shape) == shape) return;
  fail("input {} must broadcast to {}, but has the shape {}", index, to_string(shape),
       to_string(inputs.shape(index)));
}

}  // namespace tercel
