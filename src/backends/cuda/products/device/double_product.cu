// A float64 product on tensor cores. A block takes 128 rows by 64 columns, and each of its warps 32
// by 32. The next slices of both operands are loaded while the present ones are multiplied.
//
// Given: `epilogue`.
// Settings: extra_count.
#include "product_instructions.cuh"
#include "threads.cuh"

namespace tenon::cuda {

constexpr int block_rows = DoubleProductArguments::block_rows;
constexpr int block_columns = DoubleProductArguments::block_columns;
constexpr int slice = 16;

template <class... Taken>
__device__ double finished(const DoubleProductArguments& a, int64_t row, int64_t column,
                           Taken... taken) {
  if constexpr (sizeof...(Taken) > extra_count) {
    return epilogue(Alarm{}, taken...);
  } else {
    return finished(a, row, column, taken..., a.extras[sizeof...(Taken) - 1].at(row, column));
  }
}

extern "C" __global__ void __launch_bounds__(threads_a_block, 2)
    tenon_double_product(TENON_ARGUMENTS(DoubleProductArguments) a) {
  start_kernel();
  // The padding puts the elements that half a warp reads in different banks.
  __shared__ double left[block_rows][slice + 4];
  __shared__ double right[slice][block_columns + 4];
  const int64_t across = (a.columns + block_columns - 1) / block_columns;
  const int64_t top = blockIdx.x / across * block_rows;
  const int64_t first_column = blockIdx.x % across * block_columns;
  const int thread = threadIdx.x;
  const int quad = thread % 32 / 4;
  const int member = thread % 4;
  const int warp_row = thread / 64 * 32;
  const int warp_column = thread / 32 % 2 * 32;

  double next_left[8];
  double next_right[4];
  const auto fetch = [&](int64_t k) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int64_t row = top + thread / slice + 16 * i;
      const int64_t depth = k + thread % slice;
      next_left[i] = row < a.rows && depth < a.depth ? a.a.at(row, depth) : 0;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int64_t depth = k + thread / block_columns + 4 * i;
      const int64_t column = first_column + thread % block_columns;
      next_right[i] = column < a.columns && depth < a.depth ? a.b.at(depth, column) : 0;
    }
  };

  double sums[2][4][4] = {};
  fetch(0);
  for (int64_t k = 0; k < a.depth; k += slice) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 8; ++i) left[thread / slice + 16 * i][thread % slice] = next_left[i];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      right[thread / block_columns + 4 * i][thread % block_columns] = next_right[i];
    __syncthreads();
    if (k + slice < a.depth) fetch(k + slice);
#pragma unroll
    for (int step = 0; step < slice; step += 4) {
      const int depth = step + member;
#pragma unroll
      for (int m = 0; m < 2; ++m) {
        const int row = warp_row + 16 * m + quad;
        const double pair[2] = {left[row][depth], left[row + 8][depth]};
#pragma unroll
        for (int n = 0; n < 4; ++n)
          mma_fp64(sums[m][n], pair, right[depth][warp_column + 8 * n + quad]);
      }
    }
  }

  // Eight results of a row are finished with no branch or store between them, so that they overlap.
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int64_t row = top + warp_row + 8 * i + quad;
    if (row >= a.rows) return;
    const int64_t first = first_column + warp_column + 2 * member;
    Vector<double, 2> pairs[4];
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const int64_t wanted = first + 8 * (j / 2) + j % 2;
      const int64_t column = wanted < a.columns ? wanted : a.columns - 1;
      const double sum = sums[i / 2][j / 2][2 * (i % 2) + j % 2];
      pairs[j / 2].at[j % 2] = finished(a, row, column, sum + a.bias.at(row, column));
    }
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const int64_t column = first + 8 * n;
      if (column >= a.columns) break;
      double* target = &a.result.at(row, column);
      if (a.stores_pairs) {
        vector_at<2>(target) = pairs[n];
      } else {
        target[0] = pairs[n].at[0];
        if (column + 1 < a.columns) target[1] = pairs[n].at[1];
      }
    }
  }
}

}  // namespace tenon::cuda
