// Adds up, always in the same order, the parts that a tiled product left, and finishes the result.
// A thread takes a quad. `column_tiles` counts the quads of a row, and `row_tiles` the rows.
//
// Settings: stack_rank, extra_count.
#include "finish.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_sum_parts(TENON_ARGUMENTS(ProductArguments) in) {
  let_next_kernel_start();
  int matrix = blockIdx.x * blockDim.x + threadIdx.x;
  const bool has_work = matrix < in.part_stride / 4;
  const int column = take_digit(matrix, in.column_tiles) * 4;
  const int row = take_digit(matrix, in.row_tiles);
  const StackIndex index(in.shape, matrix);
  wait_for_earlier_kernels();
  if (!has_work) return;

  PendingQuad pending;
  pending.read(in, index, row, column);
  constexpr int in_flight = 8;
  Quad sum = {};
#pragma unroll 1
  for (int first = 0; first < in.part_count; first += in_flight) {
    Quad parts[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (first + i < in.part_count)
        parts[i] = part_of(in, first + i, matrix).at(row, column).quad();
    }
#pragma unroll
    for (const Quad& part : parts) sum += part;
  }
  pending.write(in, index, row, column, sum);
}

}  // namespace tenon::cuda
