#include "cpu/micro/bytes.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Pools Count neighbouring pixels at once, since each is one chain of dependent operations.
template <int Count, bool Averages>
void pool_pixels(const PoolRun& run, Index first) {
  for_vectors(run.extent.columns, [&](Index channel, auto part) {
    Vector results[Count];
    TERCEL_UNROLL
    for (Vector& result : results) result = splat(run.initial);
    for (Index y = 0; y < run.window.rows; ++y) {
      const float* tap = run.input_rows[y] + run.start + first * run.window_stride + channel;
      for (Index x = 0; x < run.window.columns; ++x, tap += run.tap_stride) {
        TERCEL_UNROLL
        for (int i = 0; i < Count; ++i) {
          const Vector value = load(tap + i * run.window_stride, part);
          // Not `max`, which on Arm would keep a NaN.
          results[i] = Averages ? results[i] + value : value > results[i] ? value : results[i];
        }
      }
    }
    TERCEL_UNROLL
    for (int i = 0; i < Count; ++i) {
      store(run.output[first + i] + channel, Averages ? results[i] * run.scale : results[i], part);
    }
  });
}

template <bool Averages>
[[gnu::flatten]] void pool_run(const PoolRun run) {
  Index pixel = 0;
  for (; pixel + 4 <= run.extent.rows; pixel += 4) pool_pixels<4, Averages>(run, pixel);
  for (; pixel < run.extent.rows; ++pixel) pool_pixels<1, Averages>(run, pixel);
}

/// Takes the widest pieces that fit in a row. The last one overlaps its neighbour.
template <int Width>
void largest_in_pieces(const Byte* const* matrices, Index count, Index stride, Rows<Byte> to,
                       Extent extent) {
  if constexpr (Width > 1) {
    if (extent.columns < Width)
      return largest_in_pieces<Width / 2>(matrices, count, stride, to, extent);
  }
  using Piece [[gnu::vector_size(Width)]] = Byte;
  for (Index row = 0; row < extent.rows; ++row) {
    for (Index next = 0; next < extent.columns; next += Width) {
      const Index column = next + Width <= extent.columns ? next : extent.columns - Width;
      Piece most{};
      for (Index i = 0; i < count; ++i) {
        Piece piece;
        std::memcpy(&piece, matrices[i] + row * stride + column, Width);
        most = piece > most ? piece : most;
      }
      std::memcpy(to[row] + column, &most, Width);
    }
  }
}

}  // namespace

void largest_bytes(const Byte* const* matrices, Index count, Index stride, Rows<Byte> to,
                   Extent extent) {
  if (stride == extent.columns && to.stride == stride) extent = {1, extent.rows * extent.columns};
  largest_in_pieces<sizeof(Vector)>(matrices, count, stride, to, extent);
}

void pool(const PoolRun& given) {
  PoolRun run = given;
  const Index channels = run.extent.columns;
  if (channels % lanes != 0 && run.window_stride == channels && run.output.stride == channels) {
    // Pixels without gaps can be cut anywhere, so whole vectors take the place of thin pixels.
    const Index elements = run.extent.rows * channels;
    run.window_stride = run.output.stride = lanes;
    run.extent = {elements / lanes, lanes};
    run.averages ? pool_run<true>(run) : pool_run<false>(run);
    run.start += run.extent.rows * lanes;
    run.output.data = run.output[run.extent.rows];
    run.extent = {1, elements % lanes};
  }
  run.averages ? pool_run<true>(run) : pool_run<false>(run);
}

}  // namespace tercel::cpu::TERCEL_ISA
