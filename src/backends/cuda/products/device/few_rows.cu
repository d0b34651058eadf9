// A product with so few rows that reading `b` is all the work, as in a decoder at one token. One
// warp or several take each column, whose elements are adjacent.
//
// Settings: most_rows, warps, column_warps (those that share a column), stack_rank, a_has_quads,
// b_is_constant, extra_count.
#include "finish.cuh"

namespace tenon::cuda {

constexpr int column_threads = 32 * column_warps;
constexpr int block_columns = warps / column_warps;
constexpr int in_flight = 8;

extern "C" __global__ void __launch_bounds__(32 * warps)
    tenon_few_rows(TENON_ARGUMENTS(ProductArguments) in) {
  let_next_kernel_start();
  int matrix = blockIdx.x;
  const int first_column = take_digit(matrix, in.column_tiles) * block_columns;
  const int column = min(first_column + int(threadIdx.x / column_threads), in.shape.columns - 1);
  const StackIndex index(in.shape, matrix);
  const Matrix a = index.of(in.a).with_quads(a_has_quads);
  const Matrix b = index.of(in.b).with_quads(true);

  float sums[most_rows] = {};
  int k = threadIdx.x % column_threads * 4;
  do {
    if (!b_is_constant) wait_for_earlier_kernels();
    Quad weights[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      weights[i] = b.read(column, k + i * column_threads * 4, in.depth);
    if (b_is_constant) wait_for_earlier_kernels();
#pragma unroll
    for (int row = 0; row < most_rows; ++row) {
      float part = 0;  // Summed separately, so that the total rounds only once for these terms.
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const Quad x = a.read(min(row, in.shape.rows - 1), k + i * column_threads * 4, in.depth);
#pragma unroll
        for (int j = 0; j < 4; ++j) part = fmaf(x.at[j], weights[i].at[j], part);
      }
      sums[row] += part;
    }
    k += in_flight * column_threads * 4;
  } while (k < in.depth);

  float* warp_sums = reinterpret_cast<float*>(dynamic_shared_memory());  // [most_rows][warps]
#pragma unroll
  for (int row = 0; row < most_rows; ++row) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
      sums[row] += __shfl_xor_sync(~0U, sums[row], distance);
    if (threadIdx.x % 32 == 0) warp_sums[row * warps + threadIdx.x / 32] = sums[row];
  }
  __syncthreads();

  const int row = threadIdx.x / block_columns;
  const int own_column = threadIdx.x % block_columns;
  if (row >= in.shape.rows || first_column + own_column >= in.shape.columns) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < column_warps; ++i)
    sum += warp_sums[row * warps + own_column * column_warps + i];
  finish_element(in, index, row, first_column + own_column, sum);
}

}  // namespace tenon::cuda
