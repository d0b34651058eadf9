// A matrix product or a convolution of 16-bit operands. A block stays on its multiprocessor, and
// has teams of four warps. The loaders fill a ring of stages with the tiles of one job after
// another. Two other teams take those jobs in turn, so that one multiplies while the other finishes
// its tile. Or they are `paired`: each takes one of two adjacent tiles, which share their `a`.
//
// Settings: tile_rows, tile_columns, paired, stages, loaders, stack_rank, spatial_rank (0 for a
// matrix), a_has_octets, code_bits, decoding, has_zeros, merges_groups, makes_parts, extra_count,
// octet_tensors, row_tensors, column_tensors, following_norm, writes_result.
#include "half_loader.cuh"
#include "half_norm.cuh"

namespace tenon::cuda {

// The teams start with equal shares of the registers, and on Hopper they divide them anew.
constexpr int teams = loaders + 2;
constexpr bool moves_registers = has_warpgroups && tile_rows * tile_columns > 32 * team_threads;
constexpr int loader_registers = has_stores ? 72 : 56;
constexpr int summer_registers = (512 / teams / 8 * 8 * teams - loaders * loader_registers) / 2;

__device__ inline void multiply_jobs(const HalfProductArguments& arguments, HalfRing& ring,
                                     int team) {
  const ProductArguments& in = arguments.product;
  constexpr bool normalises = static_cast<Norm>(following_norm) != Norm::none;
  Slot slot;
  if (normalises) prefetch_norm(arguments.norm, in.shape.columns);
  wait_for_earlier_kernels();
#pragma unroll 1
  for (int turn = 0, number = blockIdx.x; number < arguments.jobs; ++turn, number += gridDim.x) {
    Job job(arguments, number);
    if (paired) job.first_column += team * tile_columns;
    if (!paired && turn % 2 != team) {
      slot.skip(job.steps());
      continue;
    }
    if (!makes_parts) PendingOctets<>::prefetch_tiles(in, StackIndex(in.shape, job.matrix), job);
    if (!paired) ring.turns[team].wait((turn - 1) >> 1);
    HalfSums sums;
    sums.multiply(ring, slot, job.steps(), team);
    // Only rounding `a`, and the zeros between groups, can spoil a sum.
    if constexpr (!is_half(0) || merges_groups) sums.repair(in, job);
    finish_tile(in, job, sums);
    if constexpr (normalises) normalise_tile(arguments, job, sums);
  }
}

extern "C" __global__ void __launch_bounds__(teams* team_threads, 1)
    tenon_half_product(TENON_ARGUMENTS(HalfProductArguments) arguments) {
  let_next_kernel_start();
  auto& ring = *reinterpret_cast<HalfRing*>(dynamic_shared_memory());
  if (threadIdx.x == 0) ring.set_up();
  __syncthreads();
  // The shuffle tells the compiler that a warp's lanes agree.
  const int team = __shfl_sync(~0U, threadIdx.x / team_threads, 0);
  if (team < loaders) {
    if constexpr (moves_registers) keep_only_registers<loader_registers>();
    load_jobs(arguments, ring, team);
  } else {
    if constexpr (moves_registers) take_registers<summer_registers>();
    multiply_jobs(arguments, ring, team - loaders);
  }
}

}  // namespace tenon::cuda
