// A matrix product or a convolution. A block makes one tile of the result, from operand tiles that
// pass through a ring of stages in shared memory. Its warps divide the tile's rows and columns, and
// also the depth if there are several slices.
//
// With `scales_sums`, `b` is whole codes, which need no split, and their scales multiply the sums
// of each tile's depth.
//
// Settings: tile_rows, tile_columns, row_warps, column_warps, slices, stages, resident_blocks,
// uses_warpgroups, arithmetic, stack_rank, spatial_rank (0 for a matrix), a_has_quads, b_has_quads,
// b_is_constant, code_bits, decoding, has_zeros, scales_sums, merges_groups, makes_parts,
// extra_count.
#include "codes.cuh"
#include "finish.cuh"
#include "lane_sums.cuh"

namespace tenon::cuda {

constexpr int stage_depth = slices * tile_depth;
constexpr int b_planes = uses_warpgroups && is_split && !scales_sums ? 2 : 1;
constexpr int stage_size = (tile_rows + b_planes * tile_columns) * stage_depth;
constexpr int sums_size = slices * tile_rows * sum_stride;
constexpr int ring_size = stages * stage_size > sums_size ? stages* stage_size : sums_size;
constexpr int scales_size = scales_sums ? stages * slices * tile_columns : 0;
/// Measured on an H200. A warpgroup sums 32 terms at a time, and a warp 16.
constexpr float truncation_loss = uses_warpgroups ? 8.0e-8F : 4.6e-8F;

/// Depths [begin, end) of both operands, on their way through shared memory.
template <class Source, class Columns>
struct Ring {
  float* memory;
  const Source& a;
  const Columns& b;
  int begin;
  int end;

  __device__ bool has(int step) const { return begin + step * stage_depth < end; }
  __device__ float* a_tiles(unsigned step) const { return memory + step % stages * stage_size; }
  __device__ float* b_tiles(unsigned step) const { return a_tiles(step) + tile_rows * stage_depth; }

  __device__ float* scales(unsigned step) const {
    return memory + ring_size + step % stages * slices * tile_columns;
  }

  /// Starts all stages but one. Weights need not wait for the kernel before this one.
  __device__ void fill() const {
    if (!b_is_constant) wait_for_earlier_kernels();
#pragma unroll 1
    for (int step = 0; step < stages - 1 && has(step); ++step) start_b(step);
    if (b_is_constant) wait_for_earlier_kernels();
#pragma unroll 1
    for (int step = 0; step < stages - 1; ++step) {
      if (has(step)) start_a(step);
      commit_copies();
    }
  }

  /// Starts to refill the stage that the step before `step` used.
  __device__ void refill(int step) const {
    if (has(step + stages - 1)) {
      start_a(step + stages - 1);
      start_b(step + stages - 1);
    }
    commit_copies();
  }

  /// After this and a barrier, the oldest stage can be read.
  __device__ void complete(int step) const {
    wait_for_copies<stages - 2>();
    if constexpr (has_codes) {
      for_each_own_quad(step, [&](float* place, int column, int k) {
        Quad copied = quad_at(place);
        if (scales_sums && k % tile_depth == 0)
          scales(step)[(k - begin) / tile_depth % slices * tile_columns + column] = copied.at[1];
        if (scales_sums) copied.at[1] = 1;
        quad_at(place) = b.decoded(copied, k);
      });
    }
    if constexpr (uses_warpgroups) {
      // Floats were rounded when they were packed, unless they are to be split.
      if (!scales_sums && (is_split || !b_is_constant || has_codes) && has(step))
        narrow_in_place(b_tiles(step));
      show_writes_to_warpgroup_products();
    }
  }

  __device__ void start_a(int step) const {
    start_tiles<slices, tile_rows, threads, a_has_quads>(a_tiles(step), a,
                                                         begin + step * stage_depth);
  }
  __device__ void start_b(int step) const {
    if constexpr (has_codes) {
      for_each_own_quad(step,
                        [&](float* place, int column, int k) { b.start_quad(place, column, k); });
    } else {
      start_tiles<slices, tile_columns, threads, b_has_quads>(b_tiles(step), b,
                                                              begin + step * stage_depth);
    }
  }

  /// A thread decodes the quads of `b` whose codes it copied, so that needs no barrier.
  template <class Body>
  __device__ void for_each_own_quad(int step, Body body) const {
    if (!has(step)) return;
    constexpr int column_step = threads * 4 / stage_depth;
    const int k = threadIdx.x % (stage_depth / 4) * 4;
    const int first = threadIdx.x / (stage_depth / 4);
    float* place = b_tiles(step) + k / tile_depth * tile_columns * tile_depth +
                   tile_offset(first, k % tile_depth);
#pragma unroll
    for (int i = 0; i < tile_columns; i += column_step) {
      if (i + column_step <= tile_columns || first + i < tile_columns)
        body(place + i * tile_depth, first + i, begin + step * stage_depth + k);
    }
  }
};

/// Leaves the block's sums in the ring's memory.
template <class Source, class Columns>
__device__ inline void multiply(const ProductArguments& in, const Ring<Source, Columns>& ring,
                                int first_column) {
  LaneSums<uses_warpgroups> sums;
  // Two warpgroups take turns: one multiplies while the other prepares the next stage.
  const bool multiplies_first =
      uses_warpgroups && threads > 128 && __shfl_sync(~0U, threadIdx.x / 128, 0) == 0;
  ring.complete(0);
#pragma unroll 1
  for (int step = 0; ring.has(step); ++step) {
    __syncthreads();
    if (!multiplies_first) ring.refill(step);
    if (!multiplies_first && uses_warpgroups) ring.complete(step + 1);
    sums.add(ring.a_tiles(step), ring.b_tiles(step), ring.scales(step));
    if (multiplies_first) ring.refill(step);
    if (multiplies_first || !uses_warpgroups) ring.complete(step + 1);
  }
  __syncthreads();
  if (!sums.store(ring.memory) && (method != Arithmetic::plain || merges_groups))
    sums.repair(ring.memory, in, ring.a, ring.b, first_column, ring.begin, ring.end);
  __syncthreads();
}

/// Prefetches the tile of each operand of the epilogue, so that it is in cache when the sums are
/// done.
__device__ inline void prefetch_extras(const ProductArguments& in, const StackIndex& index,
                                       int first_row, int first_column) {
  constexpr int row_lines = (tile_columns + 31) / 32;
#pragma unroll
  for (int i = 0; i < extra_count; ++i) {
    const Matrix extra = extra_of(in, index, i);
    if (extra.row_stride == 0) continue;
    for (int line = threadIdx.x; line < tile_rows * row_lines; line += threads) {
      const int row = first_row + line / row_lines;
      const int column = first_column + line % row_lines * 32;
      if (row < in.shape.rows && column < in.shape.columns) prefetch(extra.at(row, column).address);
    }
  }
}

/// Adds up the slices, and writes the tile along its rows.
__device__ inline void write_tile(const ProductArguments& in, const float* sums, int matrix,
                                  int first_row, int first_column) {
  constexpr int row_quads = tile_columns / 4;
  constexpr int row_step = threads / row_quads;
  constexpr int passes = (tile_rows + row_step - 1) / row_step;
  constexpr int in_flight = passes < 4 ? passes : 4;
  const StackIndex index(in.shape, matrix);
  const int own_column = threadIdx.x % row_quads * 4;
  const int column = first_column + own_column;
  const int rows = min(tile_rows, in.shape.rows - first_row);
  if (column >= in.shape.columns || threadIdx.x >= row_step * row_quads) return;
#pragma unroll 1
  for (int top = threadIdx.x / row_quads; top < rows; top += in_flight * row_step) {
    PendingQuad pending[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int row = min(top + i * row_step, rows - 1);
      if (!makes_parts) pending[i].read(in, index, first_row + row, column);
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const int row = top + i * row_step;
      if (row >= rows) break;
      Quad sum = quad_at(sums + row * sum_stride + own_column);
#pragma unroll
      for (int slice = 1; slice < slices; ++slice)
        sum += quad_at(sums + (slice * tile_rows + row) * sum_stride + own_column);
#pragma unroll
      for (int j = 0; is_split && !scales_sums && j < 4; ++j)
        sum.at[j] = lifted(sum.at[j], truncation_loss);
      if constexpr (makes_parts) {
        part_of(in, blockIdx.y, matrix).at(first_row + row, column).set(sum);
      } else {
        pending[i].write(in, index, first_row + row, column, sum);
      }
    }
  }
}

template <int rank>
__device__ inline auto left_rows(const ProductArguments& in, const Matrix& a, int first_row,
                                 float* spare) {
  if constexpr (rank == 0) {
    return MatrixRows{a, in.shape.rows, in.depth}.from(first_row);
  } else {
    const WindowRows<rank> windows{in, a, reinterpret_cast<Tap<rank>*>(spare)};
    for (int row = threadIdx.x; row < tile_rows; row += threads)
      windows.locate(row, first_row + row);
    __syncthreads();
    return windows;
  }
}

extern "C" __global__ void __launch_bounds__(threads, resident_blocks)
    tenon_product(TENON_ARGUMENTS(ProductArguments) in) {
  let_next_kernel_start();
  float* memory = reinterpret_cast<float*>(dynamic_shared_memory());
  int matrix = blockIdx.x;
  const int first_column = take_digit(matrix, in.column_tiles) * tile_columns;
  const int first_row = take_digit(matrix, in.row_tiles) * tile_rows;
  const int begin = blockIdx.y * in.part_depth;
  const StackIndex index(in.shape, matrix);

  auto a = left_rows<spatial_rank>(in, index.of(in.a), first_row, memory + ring_size + scales_size);
  auto b = right_columns(in, matrix, first_column);
  const Ring<decltype(a), decltype(b)> ring{memory, a, b, begin,
                                            min(begin + in.part_depth, in.depth)};
  ring.fill();
  if (!makes_parts) prefetch_extras(in, index, first_row, first_column);
  multiply(in, ring, first_column);
  write_tile(in, memory, matrix, first_row, first_column);
}

}  // namespace tenon::cuda
