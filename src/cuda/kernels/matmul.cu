#include "cuda/kernels/matrices.cuh"

namespace tercel::cuda {
namespace {

/// The corner of a block's tile in each matrix, and how much of the tile exists.
template <class T>
struct Corner {
  const T* left;
  const T* right;
  T* output;
  float* partial_sums = nullptr;
  int rows;
  int columns;
  int depth;

  __device__ explicit Corner(const MatMulArguments& arguments) {
    const auto [column_tile, place] = arguments.stack_tiles.divide(blockIdx.x);
    const auto [matrix, row_tile] = arguments.row_tiles.divide(place);
    const Position position(arguments.stack, matrix);
    const int row = row_tile * matmul_tile;
    const int column = column_tile * matmul_tile;
    const int start = blockIdx.y * arguments.piece_depth;
    left = matrix_at<T>(arguments.left, position) + (row * arguments.left.row_stride + start);
    right = matrix_at<T>(arguments.right, position) +
            (start * arguments.right.row_stride + column * arguments.right.column_stride);
    output =
        matrix_at<T>(arguments.output, position) + (row * arguments.output.row_stride + column);
    rows = arguments.rows - row;
    columns = arguments.columns - column;
    depth = min(arguments.depth - start, arguments.piece_depth);
    if (gridDim.y == 1) return;
    partial_sums = arguments.partial_sums + blockIdx.y * arguments.piece_size() +
                   (matrix * arguments.rows + row) * arguments.partial_stride() + column;
  }
};

template <bool RightByRows>
__global__ void __launch_bounds__(half_matmul_threads)
    multiply_halves(const __grid_constant__ MatMulArguments arguments) {
  using Tile = SharedRows<matmul_tile>;
  __shared__ __align__(16) char memory[2][2][matmul_tile * Tile::row_bytes];
  let_next_kernel_start();
  const Corner<__half> corner(arguments);
  const auto tile = [&](int start, int side) {
    return Tile{shared_address(memory[start / matmul_tile % 2][side])};
  };
  const auto fetch = [&](int start) {
    const int depth = corner.depth - start;
    const Matrices& right = arguments.right;
    tile(start, 0).copy(matmul_tile, corner.left + start, arguments.left.row_stride, corner.rows,
                        depth);
    if constexpr (RightByRows) {
      tile(start, 1).copy(matmul_tile, corner.right + start * right.row_stride, right.row_stride,
                          depth, corner.columns);
    } else {
      tile(start, 1).copy(matmul_tile, corner.right + start, right.column_stride, corner.columns,
                          depth);
    }
    commit_copies();
  };

  const int row = warp_id() * 16;
  float sums[matmul_tile / 2] = {};
  await_earlier_kernels();
  fetch(0);
  for (int start = 0; start < corner.depth; start += matmul_tile) {
    await_copies<0>();
    __syncthreads();
    if (start + matmul_tile < corner.depth) fetch(start + matmul_tile);
#pragma unroll
    for (int depth = 0; depth < matmul_tile; depth += 16) {
      Fragment a;
      tile(start, 0).load_left(a, row, depth);
#pragma unroll
      for (int column = 0; column < matmul_tile; column += 16) {
        Fragment b;
        if constexpr (RightByRows) {
          tile(start, 1).load_right_from_rows(b, column, depth);
        } else {
          tile(start, 1).load_right_from_columns(b, column, depth);
        }
        mma(&sums[column / 2], a, b);
      }
    }
  }
  const auto store = [&](auto* to, int stride) {
    store_rows(to + row * stride, stride, corner.rows - row, corner.columns, sums,
               {arguments.scale, arguments.scale});
  };
  if (corner.partial_sums != nullptr) return store(corner.partial_sums, arguments.partial_stride());
  store(corner.output, arguments.output.row_stride);
}

/// Without the tensor cores. Each of 16 x 16 threads has four rows of four columns.
__global__ void __launch_bounds__(fp32_matmul_threads)
    multiply_in_floats(const __grid_constant__ MatMulArguments arguments) {
  constexpr int depth_step = 16;
  // Four more floats to a line put a warp's transposed stores in different banks.
  __shared__ __align__(16) float lefts[depth_step][matmul_tile + 4];
  __shared__ __align__(16) float rights[depth_step][matmul_tile];
  let_next_kernel_start();
  const Corner<float> corner(arguments);
  const int row = threadIdx.x / 16 * 4;
  const int column = threadIdx.x % 16 * 4;

  // A thread fetches its own rows at one depth, and one column at four.
  const int left_depth = threadIdx.x % depth_step;
  const int right_depth = threadIdx.x / matmul_tile * 4;
  const int right_column = threadIdx.x % matmul_tile;
  float next_left[4];
  float next_right[4];
  const auto fetch = [&](int start) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int k = start + left_depth;
      const bool exists = k < corner.depth && row + i < corner.rows;
      next_left[i] = exists ? corner.left[(row + i) * arguments.left.row_stride + k] : 0;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int k = start + right_depth + i;
      const int offset =
          k * arguments.right.row_stride + right_column * arguments.right.column_stride;
      next_right[i] = k < corner.depth && right_column < corner.columns ? corner.right[offset] : 0;
    }
  };

  await_earlier_kernels();
  fetch(0);
  float sums[4][4] = {};
  for (int start = 0; start < corner.depth; start += depth_step) {
    __syncthreads();
    store_vector(&lefts[left_depth][row], next_left);
#pragma unroll
    for (int i = 0; i < 4; ++i) rights[right_depth + i][right_column] = next_right[i];
    __syncthreads();
    fetch(start + depth_step);
#pragma unroll
    for (int k = 0; k < depth_step; ++k) {
      float a[4];
      float b[4];
      load_vector(a, &lefts[k][row]);
      load_vector(b, &rights[k][column]);
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += a[i / 4] * b[i % 4];
    }
  }
  const bool is_partial = corner.partial_sums != nullptr;
  float* const to = is_partial ? corner.partial_sums : corner.output;
  const int stride = is_partial ? arguments.partial_stride() : arguments.output.row_stride;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    if (row + i / 4 >= corner.rows || column + i % 4 >= corner.columns) continue;
    to[(row + i / 4) * stride + column + i % 4] = sums[i / 4][i % 4] * arguments.scale;
  }
}

template <class T>
__global__ void __launch_bounds__(half_matmul_threads)
    add_pieces(const __grid_constant__ MatMulArguments arguments) {
  let_next_kernel_start();
  const int element = thread_number(false);
  const int row = element / arguments.partial_stride();
  const int column = element % arguments.partial_stride();
  if (element >= arguments.piece_size() || column >= arguments.columns) return;
  T* const matrix = matrix_at<T>(arguments.output, Position(arguments.stack, row / arguments.rows));
  const int pieces = (arguments.depth - 1) / arguments.piece_depth + 1;
  await_earlier_kernels();

  float sum = 0;
#pragma unroll 16
  for (int i = 0; i < pieces; ++i)
    sum += arguments.partial_sums[i * arguments.piece_size() + element];
  convert(matrix[row % arguments.rows * arguments.output.row_stride + column], sum);
}

}  // namespace

Entry<MatMulArguments> add_up_pieces(Element output) {
  return output == Element::f16 ? add_pieces<__half> : add_pieces<float>;
}

Entry<MatMulArguments> half_matmul(bool right_by_rows) {
  return right_by_rows ? multiply_halves<true> : multiply_halves<false>;
}

Entry<MatMulArguments> fp32_matmul() { return multiply_in_floats; }

}  // namespace tercel::cuda
