// How a team of half_product.cu multiplies the stages of one job: as a warpgroup on Hopper, and
// otherwise a warp at a time. Both leave the same sums in the same lanes.
#pragma once

#include "half_ring.cuh"

namespace tenon::cuda {

/// A lane has two of every 64 rows of the tile, and eight adjacent ones of every 32 columns.
class HalfSums {
 public:
  static constexpr int rows = tile_rows / 32;
  static constexpr int octets = tile_columns / 32;

  __device__ static int row(int own) {
    return own / 2 * 64 + own % 2 * 8 + team_thread() / 32 * 16 + threadIdx.x % 32 / 4;
  }
  __device__ static int column(int octet) { return 32 * octet + threadIdx.x % 4 * 8; }
  __device__ float& at(int own_row, int octet, int i) { return sums_[position(own_row, octet, i)]; }

  /// Takes the job's stages out of the ring, and then lets the other team go on.
  __device__ void multiply(HalfRing& ring, Slot& slot, int steps, int team) {
    const int own_columns = paired ? team * tile_columns * half_tile_depth : 0;
    const auto tell = [](Gate& gate) {
      if (threadIdx.x % 32 == 0) gate.arrive();
    };
    int previous = 0;
#pragma unroll
    for (float& sum : sums_) sum = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, slot.advance()) {
      const Stage& stage = ring.tiles[slot.stage];
      ring.filled[slot.stage].wait(slot.lap);
      if constexpr (has_warpgroups) {
        start_as_warpgroup(stage.a, stage.b + own_columns);
        wait_for_warpgroup_products<1>();
        if (step > 0) tell(ring.emptied[previous]);
        previous = slot.stage;
      } else {
        add_as_warp(stage.a, stage.b + own_columns);
        __syncwarp();
        tell(ring.emptied[slot.stage]);
      }
    }
    if (!paired) tell(ring.turns[1 - team]);
    if constexpr (has_warpgroups) {
      wait_for_warpgroup_products<0>();
      tell(ring.emptied[previous]);
      hold_in_registers(sums_);
    }
  }

  /// Replaces each sum that is not finite by what float32 arithmetic gives.
  __device__ void repair(const ProductArguments& in, const Job& job) {
    float zero = 0;
#pragma unroll
    for (const float sum : sums_) zero = fmaf(sum, 0.0F, zero);
    if (zero == 0) return;
    float copies[count];  // In local memory, where a loop can index them.
#pragma unroll
    for (int i = 0; i < count; ++i) copies[i] = sums_[i];
    const auto b = columns_of<!has_codes>(in, job.matrix, job.first_column);
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      const int own_row = i / (8 * octets);
      float& sum = copies[position(own_row, i / 8 % octets, i % 8)];
      const int own_column = column(i / 8 % octets) + i % 8;
      if (is_finite(sum) || own_column >= b.count) continue;
      Tap<spatial_rank == 0 ? 1 : spatial_rank> corner;
      const auto a = rows_from<1>(in, job.matrix, job.first_row + row(own_row), 1, &corner);
      sum = plain_sum<merges_groups>(in, a, 0, b, job.first_column, own_column, job.begin, job.end,
                                     [](int /*k*/) { return true; });
    }
#pragma unroll
    for (int i = 0; i < count; ++i) sums_[i] = copies[i];
  }

 private:
  static constexpr int count = rows * octets * 8;

  __device__ static int position(int own_row, int octet, int i) {
    return own_row / 2 * (tile_columns / 2) + 16 * octet + i / 2 * 4 + own_row % 2 * 2 + i % 2;
  }

  __device__ void start_as_warpgroup(const Half* a_tile, const Half* b_tile) {
    const unsigned long long a = tile_descriptor(a_tile);
    const unsigned long long b = tile_descriptor(b_tile);
    show_writes_to_warpgroup_products();
    hold_in_registers(sums_);
    begin_warpgroup_products();
#pragma unroll
    for (int k = 0; k < half_tile_depth; k += 16) {
#pragma unroll
      for (int top = 0; top < tile_rows; top += 64) {
        warpgroup_mma_half<tile_columns, is_bfloat>(sums_ + top / 64 * (tile_columns / 2),
                                                    a + (top * half_tile_depth + k) / 8, b + k / 8,
                                                    1);
      }
    }
    commit_warpgroup_products();
  }

  __device__ void add_as_warp(const Half* a_tile, const Half* b_tile) {
    const int lane = threadIdx.x % 32;
    const int top = team_thread() / 32 * 16;
#pragma unroll
    for (int k = 0; k < half_tile_depth; k += 16) {
      unsigned a[tile_rows / 64][4];
#pragma unroll
      for (int i = 0; i < tile_rows / 64; ++i)
        load_fragments(a[i],
                       a_tile + half_tile_offset(64 * i + top + lane % 16, k + lane / 16 * 8));
#pragma unroll
      for (int left = 0; left < tile_columns; left += 16) {
        unsigned b[4];
        load_fragments(
            b, b_tile + half_tile_offset(left + lane / 16 * 8 + lane % 8, k + lane % 16 / 8 * 8));
#pragma unroll
        for (int i = 0; i < tile_rows / 64; ++i)
          mma_16_columns(sums_ + (i * tile_columns + left) / 2, a[i], b);
      }
    }
  }

  float sums_[count];
};

}  // namespace tenon::cuda
