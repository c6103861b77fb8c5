#version 450
#extension GL_GOOGLE_include_directive : require

// Products of two computed tensors. The walk is over a stack of matrices, and each `run_stride` is
// from one column to the next.

#include "common.glsl"
#include "tensor.glsl"
#include "tile.glsl"
#include "walk.glsl"

OUTPUT(result, 0)
INPUT(first, 1)
INPUT(second, 2)
INPUT(addend, 3)     // The mask of an attention, or its term for the rows of a grid of keys.
INPUT(by_column, 4)  // Its term for the columns.

CONSTANT(10) float scale = 1;
CONSTANT(11) int result_row_stride = 0;
CONSTANT(12) int first_row_stride = 0;
CONSTANT(13) int second_row_stride = 0;
CONSTANT(14) int addend_row_stride = 0;
CONSTANT(15) int by_column_row_stride = 0;
CONSTANT(16) int grid_columns = 1;

#define offset_in_stack(name, matrix, row, column)                      \
  (offset_in(name, walk_position(matrix)) + (row) * name##_row_stride + \
   (column) * name##_run_stride)

#define Row int

Row row_numbered(int matrix, int row) { return offset_in_stack(first, matrix, row, 0); }

Piece left_piece(Row row, int k) {
  return load_piece(first, row + k * first_run_stride, run_count(k, depth));
}

const bool right_lies_by_depth = second_run_stride != 1;

Piece right_piece(int matrix, int k, int column) {
  return load_piece(second, offset_in_stack(second, matrix, k, column), run_count(column, columns));
}

void finish(int matrix, int row, int column, Run sums) {
  int count = run_count(column, columns);
  Run added = run_of(0);
  if (is_bound(by_column)) {
    FOR_RUN(i) {
      int key = min(column + i, columns - 1);
      added.at[i] = load(addend, offset_in_stack(addend, matrix, row, key / grid_columns)) +
                    load(by_column, offset_in_stack(by_column, matrix, row, key % grid_columns));
    }
  } else if (is_bound(addend)) {
    added = load_run(addend, offset_in_stack(addend, matrix, row, column), count);
  }
  FOR_RUN(i) sums.at[i] = scale * sums.at[i] + added.at[i];
  store_run(result, offset_in_stack(result, matrix, row, column), count, sums);
}

#include "product.glsl"
