// What the warps of half_product.cu share: its jobs, and the ring through which their tiles pass.
#pragma once

#include "half_columns.cuh"
#include "half_instructions.cuh"

namespace tenon::cuda {

constexpr int team_threads = 128;
constexpr int job_columns = (paired ? 2 : 1) * tile_columns;
constexpr bool has_warpgroups = __CUDA_ARCH__ == 900;
/// Otherwise the elements of `a` pass through registers, and are rounded there.
constexpr bool copies_a = is_half(0) && a_has_octets;
constexpr bool copies_b_in_bulk = has_warpgroups && !has_codes;
constexpr bool has_copies = copies_a || (!has_codes && !copies_b_in_bulk);
constexpr bool has_stores = !copies_a || has_codes;

__device__ inline unsigned team_thread() { return threadIdx.x % team_threads; }

/// One part of one tile of the result, or of a pair of them.
struct Job {
  int matrix;
  int part;
  int first_row;
  int first_column;
  int begin;
  int end;

  __device__ Job(const HalfProductArguments& arguments, int number) {
    const ProductArguments& in = arguments.product;
    const bool by_rows = arguments.are_rows_inner;
    const int inner = take_digit(number, by_rows ? in.row_tiles : in.column_tiles);
    const int outer = take_digit(number, by_rows ? in.column_tiles : in.row_tiles);
    first_row = (by_rows ? inner : outer) * tile_rows;
    first_column = (by_rows ? outer : inner) * job_columns;
    matrix = take_digit(number, arguments.matrices);
    part = number;
    begin = part * in.part_depth;
    end = min(begin + in.part_depth, in.depth);
  }

  __device__ int steps() const { return (end - begin + half_tile_depth - 1) / half_tile_depth; }
};

struct Stage {
  Half a[tile_rows * half_tile_depth];
  Half b[job_columns * half_tile_depth];
};

/// A place in the ring, and how often the ring has been gone around.
struct Slot {
  int stage = 0;
  unsigned lap = 0;

  __device__ void advance() {
    if (++stage == stages) *this = {0, lap + 1};
  }
  __device__ void skip(unsigned count) {
    lap += (stage + count) / stages;
    stage = (stage + count) % stages;
  }
};

/// The block's shared memory.
struct HalfRing {
  Stage tiles[stages];
  Tap<spatial_rank == 0 ? 1 : spatial_rank> corners[loaders][tile_rows];
  Gate filled[stages];
  Gate emptied[stages];
  Gate turns[2];  ///< Opens when a team may start to multiply its next job.

  __device__ void set_up() {
#pragma unroll
    for (int i = 0; i < stages; ++i) {
      filled[i].set_up((has_copies + has_stores) * team_threads + copies_b_in_bulk);
      emptied[i].set_up((paired ? 2 : 1) * team_threads / 32);
    }
    for (Gate& turn : turns) turn.set_up(team_threads / 32);
    if constexpr (has_warpgroups) show_writes_to_warpgroup_products();
  }
};

/// `count` rows of the left operand. Their windows' corners are noted by `lanes` threads together.
template <int lanes, int rank = spatial_rank, class Corner>
__device__ inline auto rows_from(const ProductArguments& in, int matrix, int first_row, int count,
                                 Corner* corners) {
  const Matrix a = StackIndex(in.shape, matrix).of(in.a, is_half(0));
  if constexpr (rank == 0) {
    return MatrixRows{a, in.shape.rows, in.depth}.from(first_row);
  } else {
    const WindowRows<rank> windows{in, a, corners};
    if (lanes > 1) __syncwarp();
    for (int row = threadIdx.x % lanes; row < count; row += lanes)
      windows.locate(row, first_row + row);
    if (lanes > 1) __syncwarp();
    return windows;
  }
}

}  // namespace tenon::cuda
