#pragma once

// Products of two computed tensors.

#include "cuda/kernels/strided.h"

namespace tercel::cuda {

/// A block computes 64 x 64, and the grid is column tiles x matrices x row tiles.
inline constexpr int matmul_tile = 64;
inline constexpr int half_matmul_threads = 128;
inline constexpr int fp32_matmul_threads = 256;

struct MatMulArguments {
  Walk stack;
  Divisor row_tiles;
  Divisor stack_tiles;  ///< In one column of tiles, down all the matrices.
  int rows;
  int columns;
  int depth;
  float scale;
  Matrices left;
  Matrices right;
  Matrices output;

  /// With few tiles, blocks along y take pieces of the depth, and leave their sums here as
  /// [piece][matrix][row][column], with an even number of columns.
  float* partial_sums;
  int piece_depth;

  TERCEL_HOST_DEVICE int partial_stride() const { return columns + columns % 2; }
  TERCEL_HOST_DEVICE int piece_size() const { return stack.count * rows * partial_stride(); }
};

/// `right_by_rows` if the elements of the right matrix's rows are adjacent, else its columns' are.
Entry<MatMulArguments> half_matmul(bool right_by_rows);
Entry<MatMulArguments> fp32_matmul();

/// A thread takes each element of a piece.
Entry<MatMulArguments> add_up_pieces(Element output);

/// Halves in shared memory for a row of this width. The excess spreads rows over the banks.
TERCEL_HOST_DEVICE constexpr int padded_row(int width) { return width + 8; }

}  // namespace tercel::cuda
