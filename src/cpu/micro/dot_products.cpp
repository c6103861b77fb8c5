#include "cpu/micro/epilogue.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Rows of b that are read at once. Several streams draw more from memory than one does.
constexpr int streams = 4;

/// Height rows of a, from `row`, against up to a vector's worth of rows of b, from `column`.
template <int Height>
[[gnu::flatten]] void dot_tile(const DotProducts& products, Index row, Index column) {
  const Index left = products.extent.columns - column;
  float totals[Height][lanes] = {};
  for (Index first = 0; first < lanes && first < left; first += streams) {
    const float* b[streams];
    for (Index j = 0; j < streams; ++j) {
      b[j] = products.b[column + (first + j < left ? first + j : first)];
    }
    Vector sums[Height * streams] = {};
    for_vectors(products.depth, [&](Index k, auto part) {
      TERCEL_UNROLL
      for (int i = 0; i < Height * streams; ++i) {
        const Vector a = load(products.a[row + i / streams] + k, part);
        sums[i] = multiply_add(a, load(b[i % streams] + k, part), sums[i]);
      }
    });
    TERCEL_UNROLL
    for (int i = 0; i < Height * streams; ++i) {
      totals[i / streams][first + i % streams] = across_lanes(sums[i], add)[0];
    }
  }

  const FirstLanes part = lanes_for(left);
  const Destination& to = products.to;
  Vector results[Height];
  for (int i = 0; i < Height; ++i)
    results[i] = load(totals[i]) + load(products.bias + column, part);
  finish(results, to.epilogue, [&](int i) { return load(to.residual[row + i] + column, part); });
  for (int i = 0; i < Height; ++i) store(to.output[row + i] + column, results[i], part);
}

}  // namespace

void dot_products(const DotProducts& products) {
  for (Index column = 0; column < products.extent.columns; column += lanes) {
    Index row = 0;
    for (; row + 2 <= products.extent.rows; row += 2) dot_tile<2>(products, row, column);
    if (row < products.extent.rows) dot_tile<1>(products, row, column);
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
