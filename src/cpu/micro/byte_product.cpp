// The product of product.cpp on integers: each step takes a word of the depth instead of a float.

#include "cpu/micro/bytes.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

constexpr int byte_tile_height(int vectors) { return vectors == panel_vectors ? 6 : 8; }

/// Sums wait in floats for this many rows, to be finished together.
constexpr Index waiting_rows = 48;

/// Runs through the panel that comes next, a few bytes with each step, to have it fetched.
struct Fetcher {
  const char* next;
  Index pace;
};

template <int Height, int Vectors>
[[gnu::flatten, gnu::noinline]] void multiply_tile(const ByteProduct& product, Index row,
                                                   Fetcher& fetcher, float* results) {
  const Byte* a[Height];
  TERCEL_UNROLL
  for (int i = 0; i < Height; ++i) {
    a[i] = product.a + product.row_offsets[row + i];
    asm("" : "+r"(a[i]));  // Or the compiler adds them up again in every step.
  }
  Integers sums[Height * Vectors];
  TERCEL_UNROLL
  for (Integers& sum : sums) sum = Integers{};

  const auto* b = reinterpret_cast<const Integers*>(product.b);
  const char* upcoming = fetcher.next;
  const Index pace = fetcher.pace;
  const Index* offset = product.depth_offsets;
  const Index* const end = offset + product.depth;
  do {
    __builtin_prefetch(upcoming, 0, 2);
    upcoming += pace;
    Integers weights[Vectors];
    TERCEL_UNROLL
    for (Integers& vector : weights) vector = *b++;
    TERCEL_UNROLL
    for (int i = 0; i < Height; ++i) {
      std::int32_t word = 0;
      std::memcpy(&word, a[i] + *offset, sizeof(word));
      TERCEL_UNROLL
      for (int j = 0; j < Vectors; ++j) dot(sums[i * Vectors + j], word - Integers{}, weights[j]);
    }
  } while (++offset != end);
  fetcher.next = upcoming;

  TERCEL_UNROLL
  for (Index i = 0; i < Height * Vectors; ++i) store(results + i * lanes, to_floats(sums[i]));
}

void prefetch_outputs(const Requantization& to, Index row, Index rows) {
  for (Index i = row; i < row + rows; ++i) {
    if (to.bytes.data != nullptr) __builtin_prefetch(to.bytes[i]);
    if (to.residual.data != nullptr) __builtin_prefetch(to.residual[i]);
  }
}

template <int Vectors>
void multiply_panel(const ByteProduct& product) {
  constexpr Index width = Index{Vectors} * lanes;
  constexpr int tallest = byte_tile_height(Vectors);
  const Index tiles = ceil_div(product.rows, tallest);
  Fetcher fetcher{reinterpret_cast<const char*>(product.b + product.depth * width),
                  ceil_div(4 * width, tiles)};
  alignas(Vector) float sums[waiting_rows * width];
  Index finished = 0;
  for (Index tile = 0, row = 0; tile < tiles; ++tile) {
    // Rows are dealt out evenly: a last tile of one or two would leave the multipliers waiting.
    const Index height = product.rows - row > (tiles - tile) * (tallest - 1)
                             ? tallest
                             : ceil_div(product.rows - row, tiles - tile);
    prefetch_outputs(product.to, row, height);
    for_constants<tallest>([&](auto i) {
      if (height != i + 1) return;
      multiply_tile<i + 1, Vectors>(product, row, fetcher, sums + (row - finished) * width);
    });
    row += height;
    if (row < product.rows && row + tallest <= finished + waiting_rows) continue;
    requantize({sums, width}, product.to.moved(finished, 0), {row - finished, product.columns});
    finished = row;
  }
}

}  // namespace

void multiply_bytes(const ByteProduct& product) {
  for_constants<panel_vectors>([&](auto i) {
    if (ceil_div(product.columns, lanes) == i + 1) multiply_panel<i + 1>(product);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
