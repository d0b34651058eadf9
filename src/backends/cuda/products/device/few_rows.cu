// A product with so few rows that reading `b` is all the work, as in a decoder at one token. One
// warp or several take each column, whose elements are adjacent.
//
// Settings: most_rows, warps, column_warps (those that share a column), warp_columns (those that
// share a warp's loads of `a`), stack_rank, a_has_quads, b_is_constant, code_bits, decoding,
// has_zeros, has_half_tiles, extra_count.
#include "codes.cuh"
#include "finish.cuh"
#include "half_columns.cuh"

namespace tenon::cuda {

constexpr int column_threads = 32 * column_warps;
constexpr int block_columns = warps / column_warps * warp_columns;
/// A thread loads this many adjacent terms of a column, several times over, before it multiplies.
constexpr int run = has_codes ? Codes::run : has_half_tiles ? 8 : 4;
constexpr int in_flight = 32 / run;

/// A run's weights are these values times the scale.
struct Terms {
  float values[run];
  float scale = 1;

  __device__ float times(const Quad (&x)[run / 4]) const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < run; ++i) sum = fmaf(x[i / 4].at[i % 4], values[i], sum);
    return sum * scale;
  }
};

struct FloatRun {
  Quad quad;

  __device__ static FloatRun read(const MatrixRows& columns, int column, int k) {
    return {columns.matrix.with_quads(true).read(column, k, columns.depth)};
  }
};

struct HalfRun {
  Vector<unsigned, 4> pairs;

  __device__ static HalfRun read(const HalfColumns& columns, int column, int k) {
    if (k >= columns.depth) return {};
    return {vector_at<4>(reinterpret_cast<const unsigned*>(columns.address(column, k)))};
  }
};

template <class Run>
__device__ inline Terms terms_of(const Run& weights, const Codes& codes) {
  Terms terms;
#pragma unroll
  for (int i = 0; i < run; ++i) {
    if constexpr (std::is_same_v<Run, CodeRun>) {
      terms.values[i] = weights.unscaled(codes, i);
      if (has_scales) terms.scale = weights.scale;
    } else if constexpr (std::is_same_v<Run, HalfRun>) {
      terms.values[i] = of_pair<Half>(weights.pairs.at[i / 2], i % 2);
    } else {
      terms.values[i] = weights.quad.at[i];
    }
  }
  return terms;
}

/// `after_wait` is called once the earlier kernels have ended.
template <class Run, class Columns, class AfterWait>
__device__ inline void sum_columns(float (&sums)[most_rows][warp_columns],
                                   const ProductArguments& in, const Matrix& a, const Columns& b,
                                   int column, int last_column, AfterWait after_wait) {
  const int own_start = threadIdx.x % column_threads * run;
  int k = own_start;
  do {
    if (!b_is_constant) wait_for_earlier_kernels();
    Run weights[in_flight][warp_columns];
#pragma unroll
    for (int i = 0; i < in_flight * warp_columns; ++i) {
      weights[i / warp_columns][i % warp_columns] =
          Run::read(b, min(column + i % warp_columns, last_column),
                    k + i / warp_columns * column_threads * run);
    }
    // Where registers allow it, the weights are decoded while the kernel before this one still
    // runs.
    constexpr bool decodes_early = warp_columns == 1 && run > 4;
    Terms early[in_flight];
#pragma unroll
    for (int i = 0; decodes_early && i < in_flight; ++i) {
      early[i] = terms_of(weights[i][0], in.codes);
      hold_in_registers(early[i].values);
    }
    if (b_is_constant) wait_for_earlier_kernels();
    if (k == own_start) after_wait();
#pragma unroll
    for (int row = 0; row < most_rows; ++row) {
      Quad x[in_flight][run / 4];
#pragma unroll
      for (int term = 0; term < in_flight * run; term += 4)
        x[term / run][term % run / 4] =
            a.read(min(row, in.shape.rows - 1), k + term / run * column_threads * run + term % run,
                   in.depth);
#pragma unroll
      for (int j = 0; j < warp_columns; ++j) {
        float part = 0;  // Summed separately, so that the total rounds only once for these terms.
#pragma unroll
        for (int i = 0; i < in_flight; ++i)
          part += (decodes_early ? early[i] : terms_of(weights[i][j], in.codes)).times(x[i]);
        sums[row][j] += part;
      }
    }
    k += in_flight * column_threads * run;
  } while (k < in.depth);
}

extern "C" __global__ void __launch_bounds__(32 * warps, 4)
    tenon_few_rows(TENON_ARGUMENTS(ProductArguments) in) {
  let_next_kernel_start();
  int matrix = blockIdx.x;
  const int first_column = take_digit(matrix, in.column_tiles) * block_columns;
  const StackIndex index(in.shape, matrix);
  const int row = threadIdx.x / block_columns;
  const int own_column = threadIdx.x % block_columns;
  const bool finishes = row < in.shape.rows && first_column + own_column < in.shape.columns;
  PendingElement element;
  float sums[most_rows][warp_columns] = {};
  using Run =
      std::conditional_t<has_codes, CodeRun, std::conditional_t<has_half_tiles, HalfRun, FloatRun>>;
  sum_columns<Run>(sums, in, index.of(in.a, is_half(0)).with_quads(a_has_quads),
                   columns_of<has_half_tiles>(in, matrix, first_column),
                   threadIdx.x / column_threads * warp_columns, in.shape.columns - 1 - first_column,
                   [&] {
                     if (finishes) element.read(in, index, row, first_column + own_column);
                   });

  float* warp_sums =
      reinterpret_cast<float*>(dynamic_shared_memory());  // [most_rows][warp_columns][warps]
#pragma unroll
  for (int i = 0; i < most_rows * warp_columns; ++i) {
    float sum = sums[i / warp_columns][i % warp_columns];
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
    if (threadIdx.x % 32 == 0) warp_sums[i * warps + threadIdx.x / 32] = sum;
  }
  __syncthreads();

  if (!finishes) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < column_warps; ++i)
    sum += warp_sums[(row * warp_columns + own_column % warp_columns) * warps +
                     own_column / warp_columns * column_warps + i];
  element.write(in, index, row, first_column + own_column, sum);
}

}  // namespace tenon::cuda
