#pragma once

// The product of product.cpp on integers: each step takes a word of the depth instead of a float.
// `Dot` is an instruction like `dot` in bytes.h, and `Tallest` the rows that its widest tile has.

#include "cpu/micro/bytes.h"

namespace tercel::cpu::TERCEL_ISA {

using DotInstruction = void(Integers& sums, Integers inputs, Integers weights);

/// Runs through the panel that comes next, a few bytes with each step, to have it fetched.
struct Fetcher {
  const char* next;
  Index pace;
};

template <DotInstruction Dot, int Height, int Vectors>
void multiply_tile(const ByteProduct& product, Index row, Fetcher& fetcher) {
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
  const auto step = [&](Index offset) {
    __builtin_prefetch(upcoming, 0, 2);
    upcoming += pace;
    Integers weights[Vectors];
    TERCEL_UNROLL
    for (Integers& vector : weights) vector = *b++;
    TERCEL_UNROLL
    for (int i = 0; i < Height; ++i) {
      std::int32_t word = 0;
      std::memcpy(&word, a[i] + offset, sizeof(word));
      TERCEL_UNROLL
      for (int j = 0; j < Vectors; ++j) Dot(sums[i * Vectors + j], word - Integers{}, weights[j]);
    }
  };
  const Index* offset = product.depth_offsets;
  for (const Index* end = offset + product.depth; offset != end; ++offset) step(*offset);
  offset = product.extra_offsets;
  for (const Index* end = offset + product.extra_depth; offset != end; ++offset) step(*offset);
  fetcher.next = upcoming;

  const Rows<float> results{product.sums[row], product.sums.stride};
  TERCEL_UNROLL
  for (Index i = 0; i < Height * Vectors; ++i) {
    store(results[i / Vectors] + i % Vectors * lanes, __builtin_bit_cast(Vector, sums[i]));
  }
}

inline void prefetch_rows(Rows<const Byte> matrix, Index row, Index rows) {
  if (matrix.data == nullptr) return;
  for (Index i = 0; i < rows; ++i) __builtin_prefetch(matrix[row + i]);
}

/// The tiles from `row` to `end`.
template <DotInstruction Dot, int Height, int Vectors>
[[gnu::flatten, gnu::noinline]] void multiply_byte_tiles(const ByteProduct& product, Index row,
                                                         Index end, Fetcher& fetcher) {
  for (; row < end; row += Height) {
    for (const Rows<const Byte> matrix : product.touched_next) prefetch_rows(matrix, row, Height);
    multiply_tile<Dot, Height, Vectors>(product, row, fetcher);
  }
}

template <DotInstruction Dot, int Tallest, int Vectors>
void multiply_byte_panel(const ByteProduct& product) {
  constexpr int tallest = Vectors == panel_vectors ? Tallest : 8;
  const Index tiles = ceil_div(product.rows, tallest);
  Fetcher fetcher{
      reinterpret_cast<const char*>(product.upcoming),
      ceil_div(4 * product.upcoming_words, tiles * (product.depth + product.extra_depth))};
  // Rows are dealt out evenly: a last tile of one or two would leave the multipliers waiting.
  const Index height = product.rows / tiles;
  const Index taller_rows = product.rows % tiles * (height + 1);
  for_constants<tallest>([&](auto i) {
    constexpr int rows = tallest - i;
    if (rows == height + 1 && taller_rows > 0) {
      multiply_byte_tiles<Dot, rows, Vectors>(product, 0, taller_rows, fetcher);
    } else if (rows == height) {
      multiply_byte_tiles<Dot, rows, Vectors>(product, taller_rows, product.rows, fetcher);
    }
  });
}

template <DotInstruction Dot, int Tallest = 6>
void multiply_bytes(const ByteProduct& product) {
  for_constants<panel_vectors>([&](auto i) {
    if (ceil_div(product.columns, lanes) == i + 1)
      multiply_byte_panel<Dot, Tallest, i + 1>(product);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
