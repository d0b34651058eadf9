// Finishes the queries whose keys several blocks of attention.cu shared. A thread takes a quad, and
// `row_tiles` counts the rows.
//
// Settings: column_blocks, is_capped, has_half_cache, stack_rank.
#include "attention_partials.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_merge_attention(TENON_ARGUMENTS(AttentionArguments) in) {
  let_next_kernel_start();
  const unsigned quad = blockIdx.x * blockDim.x + threadIdx.x;
  const int column = quad % (width / 4) * 4;
  int matrix = quad / (width / 4);
  const int row = take_digit(matrix, in.row_tiles);
  wait_for_earlier_kernels();
  if (matrix >= in.matrices) return;
  MergedQuad(parts_of(in, matrix, row), in.part_count, 1, column)
      .finish(in, Head(in, StackIndex(in.shape, matrix)), row, column);
}

}  // namespace tenon::cuda
