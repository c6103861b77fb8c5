#include "cpu/micro/kernels.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Transposes a square of vectors. Each round of zips rotates the bits of an element's position by
/// one, until those of its row and its lane have changed places.
void transpose(Vector (&square)[lanes]) {
  TERCEL_UNROLL
  for (int round = 1; round < lanes; round *= 2) {
    Vector zipped[lanes];
    TERCEL_UNROLL
    for (Index i = 0; i < lanes / 2; ++i) {
      zipped[2 * i] = zip_low(square[i], square[i + lanes / 2]);
      zipped[2 * i + 1] = zip_high(square[i], square[i + lanes / 2]);
    }
    TERCEL_UNROLL
    for (int i = 0; i < lanes; ++i) square[i] = zipped[i];
  }
}

/// The same for a square that is whole, where the loads do all but the last two rounds.
void transpose_whole(Rows<const float> from, Rows<float> to) {
  Vector quads[lanes / 4][4];
  TERCEL_UNROLL
  for (int i = 0; i < lanes; ++i) {
    const int row = i / (lanes / 4);
    const Index quad = i % (lanes / 4);
    quads[quad][row] = load_quads(from[row] + 4 * quad, 4 * from.stride);
  }
  TERCEL_UNROLL
  for (const auto& [a, b, c, d] : quads) {
    const Vector ac[] = {zip_quads_low(a, c), zip_quads_high(a, c)};
    const Vector bd[] = {zip_quads_low(b, d), zip_quads_high(b, d)};
    TERCEL_UNROLL
    for (int half = 0; half < 2; ++half, to.data = to[2]) {
      store(to[0], zip_quads_low(ac[half], bd[half]));
      store(to[1], zip_quads_high(ac[half], bd[half]));
    }
  }
}

[[gnu::flatten]] void copy_transposed(Rows<const float> columns, Rows<float> to, Extent extent) {
  for (Index column = 0; column < extent.columns; column += lanes) {
    const FirstLanes across = lanes_for(extent.columns - column);
    Index row = 0;
    for (; column + lanes <= extent.columns && row + lanes <= extent.rows; row += lanes) {
      transpose_whole({columns[column] + row, columns.stride}, {to[row] + column, to.stride});
    }
    for (; row < extent.rows; row += lanes) {
      const FirstLanes down = lanes_for(extent.rows - row);
      Vector square[lanes];
      TERCEL_UNROLL
      for (int i = 0; i < lanes; ++i) {
        square[i] = column + i < extent.columns ? load(columns[column + i] + row, down) : Vector{};
      }
      transpose(square);
      TERCEL_UNROLL
      for (int i = 0; i < lanes; ++i) {
        if (row + i < extent.rows) store(to[row + i] + column, square[i], across);
      }
    }
  }
}

/// The transposition of two columns into dense rows, which is what shuffles two groups of channels.
void interleave(const float* even, const float* odd, float* to, Index pairs) {
  for_vectors(pairs, [&](Index i, auto part) {
    const Vector a = load(even + i, part);
    const Vector b = load(odd + i, part);
    const Index left = 2 * (pairs - i);
    store(to + 2 * i, zip_low(a, b), lanes_for(left));
    if (left > lanes) store(to + 2 * i + lanes, zip_high(a, b), lanes_for(left - lanes));
  });
}

float load_one(const float* unaligned) {
  float value = 0;
  std::memcpy(&value, unaligned, sizeof(value));
  return value;
}

/// A transposition with Count rows or columns, too few for squares of vectors.
template <int Count>
void copy_thin(const float* from, Index from_step, Index from_across, float* to, Index to_step,
               Index to_across, Index length) {
  for (Index i = 0; i < length; ++i, from += from_step, to += to_step) {
    TERCEL_UNROLL
    for (Index j = 0; j < Count; ++j) to[j * to_across] = load_one(from + j * from_across);
  }
}

}  // namespace

void copy(Strided from, Rows<float> to, Extent extent) {
  const bool adjacent = from.column_stride == 1 || extent.columns == 1;
  if (!adjacent && from.column_stride != 0 && from.row_stride == 1 && extent.rows > 1) {
    if (extent.columns == 2 && to.stride == 2) {
      return interleave(from.data, from.data + from.column_stride, to.data, extent.rows);
    }
    const Index side = extent.rows < extent.columns ? extent.rows : extent.columns;
    for_constants<3>([&](auto i) {
      if (side != i + 1) return;
      side == extent.columns
          ? copy_thin<i + 1>(from.data, 1, from.column_stride, to.data, to.stride, 1, extent.rows)
          : copy_thin<i + 1>(from.data, from.column_stride, 1, to.data, 1, to.stride,
                             extent.columns);
    });
    if (side <= 3) return;
    return copy_transposed({from.data, from.column_stride}, to, extent);
  }
  if (adjacent && from.row_stride == extent.columns && to.stride == extent.columns) {
    extent = {1, extent.rows * extent.columns};
  }
  for (Index row = 0; row < extent.rows; ++row) {
    const float* source = from.data + row * from.row_stride;
    float* target = to[row];
    if (adjacent) {
      for_vectors(extent.columns,
                  [&](Index i, auto part) { store(target + i, load(source + i, part), part); });
    } else if (from.column_stride == 0) {
      const Vector value = splat(load_one(source));
      for_vectors(extent.columns, [&](Index i, auto part) { store(target + i, value, part); });
    } else {
#pragma GCC unroll 4
      for (Index i = 0; i < extent.columns; ++i) {
        target[i] = load_one(source + i * from.column_stride);
      }
    }
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
