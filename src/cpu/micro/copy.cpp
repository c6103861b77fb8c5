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

/// For a matrix that is narrower than a square one way or the other.
[[gnu::flatten]] void transpose_in_parts(Rows<const float> columns, Rows<float> to, Extent extent) {
  for (Index column = 0; column < extent.columns; column += lanes) {
    const FirstLanes across = lanes_for(extent.columns - column);
    for (Index row = 0; row < extent.rows; row += lanes) {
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

/// The last square along each side overlaps its neighbour.
[[gnu::flatten]] void transpose_in_squares(Rows<const float> columns, Rows<float> to,
                                           Extent extent) {
  const auto within = [](Index start, Index size) {
    return start + lanes <= size ? start : size - lanes;
  };
  for (Index left = 0; left < extent.columns; left += lanes) {
    for (Index top = 0; top < extent.rows; top += lanes) {
      const Index column = within(left, extent.columns);
      const Index row = within(top, extent.rows);
      // One side has more streams than the processor follows.
      TERCEL_UNROLL
      for (int i = 0; i < lanes; ++i) {
        __builtin_prefetch(columns[column + i] + row + 4 * cache_line, 0, 2);
        __builtin_prefetch(to[row + i] + column + 4 * cache_line, 0, 2);
      }
      transpose_whole({columns[column] + row, columns.stride}, {to[row] + column, to.stride});
    }
  }
}

float load_one(const void* unaligned) {
  float value = 0;
  std::memcpy(&value, unaligned, sizeof(value));
  return value;
}

/// Calls `visit(stride)`, with a constant if it is `Usual`. The compiler then makes shuffles of a
/// loop over such elements.
template <int Usual, class Visit>
void with_stride(Index stride, Visit visit) {
  stride == Usual ? visit(std::integral_constant<int, Usual>()) : visit(stride);
}

/// A transposition with Count rows or columns, too few for squares of vectors.
template <int Count>
[[gnu::noinline]] void copy_thin(const float* __restrict from, auto from_step, auto from_across,
                                 float* __restrict to, auto to_step, auto to_across, Index length) {
  for (Index i = 0; i < length; ++i) {
    TERCEL_UNROLL
    for (Index j = 0; j < Count; ++j)
      to[i * to_step + j * to_across] = load_one(from + i * from_step + j * from_across);
  }
}

void copy_transposed(Rows<const float> columns, Rows<float> to, Extent extent) {
  constexpr int thin = 4;
  const Index side = extent.rows < extent.columns ? extent.rows : extent.columns;
  if (side >= lanes) return transpose_in_squares(columns, to, extent);
  if (side > thin) return transpose_in_parts(columns, to, extent);
  for_constants<thin>([&](auto i) {
    constexpr int count = i + 1;
    constexpr std::integral_constant<int, 1> one;
    if (side != count) return;
    if (side == extent.columns) {
      with_stride<count>(to.stride, [&](auto step) {
        copy_thin<count>(columns.data, one, columns.stride, to.data, step, one, extent.rows);
      });
    } else {
      with_stride<count>(columns.stride, [&](auto step) {
        copy_thin<count>(columns.data, step, one, to.data, one, to.stride, extent.columns);
      });
    }
  });
}

[[gnu::noinline]] void copy_spaced(const float* __restrict from, Index spacing,
                                   float* __restrict to, Index count) {
  with_stride<2>(spacing, [=](auto stride) {
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) to[i] = load_one(from + i * stride);
  });
}

}  // namespace

void copy(Strided from, Rows<float> to, Extent extent) {
  const bool adjacent = from.column_stride == 1 || extent.columns == 1;
  if (!adjacent && from.column_stride != 0 && from.row_stride == 1 && extent.rows > 1) {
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
      copy_spaced(source, from.column_stride, target, extent.columns);
    }
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
