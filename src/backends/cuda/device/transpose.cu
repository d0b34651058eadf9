// A copy through square tiles in shared memory, so that both sides move whole cache lines.
//
// Given: `Element`.
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_transpose(TENON_ARGUMENTS(TransposeArguments) a) {
  start_kernel();
  constexpr int side = transpose_tile;
  __shared__ Element tile[side][side + 1];
  const int near = threadIdx.x % side;
  for (int64_t number = blockIdx.x; number < a.tiles.count; number += gridDim.x) {
    const Offsets<2> at(a.tiles, number);
    int64_t rest = number;
    const int64_t columns = a.columns - side * take_index(rest, a.tiles.extents[0]);
    const int64_t rows = a.rows - side * take_index(rest, a.tiles.extents[1]);
    const Element* source = static_cast<const Element*>(a.source) + at[1];
    Element* target = static_cast<Element*>(a.target) + at[0];
#pragma unroll
    for (int pass = 0; pass < side; pass += threads_a_block / side) {
      const int far = pass + threadIdx.x / side;
      if (near < rows && far < columns) tile[far][near] = source[far * a.source_column + near];
    }
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < side; pass += threads_a_block / side) {
      const int far = pass + threadIdx.x / side;
      if (far < rows && near < columns) target[far * a.target_row + near] = tile[near][far];
    }
    __syncthreads();
  }
}

}  // namespace tenon::cuda
