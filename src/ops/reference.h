#pragma once

// What reference kernels share. They compute in a few wide types, whatever the tensors' own: that
// makes them more exact than the kernels they judge, and keeps this layer quick to compile.

#include <cmath>
#include <cstdint>
#include <vector>

#include "base/error.h"
#include "graph/operator.h"

namespace tercel {

using Reals = std::vector<double>;

Reals reals(const Tensor& tensor);
std::vector<Index> integers(const Tensor& tensor);

/// For comparing and sorting: a long double holds every element type's values, 64-bit integers too.
using Exacts = std::vector<long double>;
Exacts exacts(const Tensor& tensor);

/// The one element of `tensor`. Fails if it has more or none.
double real_scalar(const Tensor& tensor);
Index integer_scalar(const Tensor& tensor);

/// Converts `values` to the type of `output`, whose size they have.
void store(const Reals& values, Tensor& output);
void store(const Exacts& values, Tensor& output);
void store(const std::vector<Index>& values, Tensor& output);

/// `tensor` repeated to fill `shape`. Shares the bytes if nothing repeats.
Tensor broadcast(const Tensor& tensor, const Shape& shape);

/// The elements of `tensor` at these row-major positions, under `shape`.
Tensor pick(const Tensor& tensor, const std::vector<Index>& positions, const Shape& shape);

/// An index into an axis of `length`, counted from the front. Fails if it is outside.
Index checked_index(Index index, Index length);

/// A total order, in which NaN is the greatest.
inline bool is_below(long double a, long double b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// c[m, n] += a[m, k] b[k, n], all row-major.
void multiply_add(const double* a, const double* b, double* c, Index m, Index k, Index n);

/// A shape seen as [outer, length, inner] around one axis.
struct Lines {
  Index outer;
  Index length;
  Index inner;

  Lines(const Shape& shape, Index axis);

  Index count() const { return outer * inner; }

  /// Where element `i` of a line lies. Lines are numbered in row-major order.
  Index at(Index line, Index i) const { return (line / inner * length + i) * inner + line % inner; }
};

/// The product of the sizes of the axes in [first, last).
Index size_between(const Shape& shape, Index first, Index last);

/// 0, 1, ... count - 1.
std::vector<Index> first_indices(Index count);

// Checks for shape rules. They name the input by its position.
void expect_at_most(const Operands& inputs, std::size_t count);
void expect_rank(const Operands& inputs, std::size_t index, Index rank);
void expect_rank_from(const Operands& inputs, std::size_t index, Index least);
void expect_float(const Operands& inputs, std::size_t index);
void expect_same_dtype(const Operands& inputs, std::size_t index, std::size_t other = 0);

/// These pass if the input was left out.
void expect_shape(const Operands& inputs, std::size_t index, const Shape& shape);
void expect_broadcasts_to(const Operands& inputs, std::size_t index, const Shape& shape);

}  // namespace tercel
