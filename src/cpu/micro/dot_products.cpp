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
  const Vector bias = products.bias != nullptr ? load(products.bias + column, part) : Vector{};
  for (int i = 0; i < Height; ++i) results[i] = load(totals[i]) + bias;
  finish(results, to.epilogue, [&](int i) { return load(to.residual[row + i] + column, part); });
  for (int i = 0; i < Height; ++i) store(to.output[row + i] + column, results[i], part);
}

/// Adds Count rows of b, each times its factor, to `y`.
template <int Count>
void add_rows(const float* factors, Rows<const float> b, float* y, Index columns) {
  Vector splats[Count];
  TERCEL_UNROLL
  for (int k = 0; k < Count; ++k) splats[k] = splat(factors[k]);
  for_vectors(columns, [&](Index i, auto part) {
    Vector sum = load(y + i, part);
    TERCEL_UNROLL
    for (int k = 0; k < Count; ++k) sum = multiply_add(load(b[k] + i, part), splats[k], sum);
    store(y + i, sum, part);
  });
}

}  // namespace

[[gnu::flatten]] void combine_rows(Rows<const float> a, Rows<const float> b, Index depth,
                                   Rows<float> y, Extent extent) {
  for (Index row = 0; row < extent.rows; ++row)
    std::memset(y[row], 0, extent.columns * sizeof(float));
  for (Index k = 0; k < depth;) {
    const bool has_many = k + streams <= depth;
    for (Index row = 0; row < extent.rows; ++row) {
      has_many ? add_rows<streams>(a[row] + k, {b[k], b.stride}, y[row], extent.columns)
               : add_rows<1>(a[row] + k, {b[k], b.stride}, y[row], extent.columns);
    }
    k += has_many ? streams : 1;
  }
}

void dot_products(const DotProducts& products) {
  constexpr int tallest = registers / streams - 2;
  for (Index column = 0; column < products.extent.columns; column += lanes) {
    for (Index row = 0; row < products.extent.rows; row += tallest) {
      const Index height = products.extent.rows - row;
      for_constants<tallest>([&](auto i) {
        if (i + 1 == (height < tallest ? height : tallest)) dot_tile<i + 1>(products, row, column);
      });
    }
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
