// The teams of half_product.cu that fill the ring. They take its stages in turn, and each warp of a
// team takes a quarter of a tile's rows.
#pragma once

#include "half_ring.cuh"

namespace tenon::cuda {

constexpr int warp_rows = tile_rows / 4;

/// A lane copies eight depths of every fourth row. `rows` start at its first.
template <class Rows>
__device__ inline void copy_rows(Half* tile, const Rows& rows, int first_k) {
  const int row = threadIdx.x % 32 / 8;
  const int k = threadIdx.x % 8 * 8;
  const auto column = rows.column(first_k + k);
  // A copy would hold up the reads of the windows' corners that come after it.
  constexpr int batch = warp_rows == 48 ? 6 : warp_rows / 4;
#pragma unroll
  for (int first = 0; first < warp_rows; first += 4 * batch) {
    Element elements[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) elements[i] = rows.at(first + 4 * i, column);
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      Half* place =
          tile + (first + i / 2 * 8) * half_tile_depth + half_tile_offset(row + i % 2 * 4, k);
      start_copy<4>(place, elements[i].place.address, elements[i].exists);
    }
  }
}

/// A lane reads two depths of every row.
template <class Rows>
__device__ inline void round_rows(Half* tile, const Rows& rows, int first_k) {
  constexpr int in_flight = 16;
  const int k = threadIdx.x % 32 * 2;
  const auto even = rows.column(first_k + k);
  const auto odd = rows.column(first_k + k + 1);
#pragma unroll 1
  for (int top = 0; top < warp_rows; top += in_flight) {
    float x[in_flight][2];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      x[i][0] = rows.at(top + i, even).value();
      x[i][1] = rows.at(top + i, odd).value();
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      Half* place = tile + top * half_tile_depth + half_tile_offset(i, k);
      *reinterpret_cast<unsigned*>(place) = pair_of<Half>(x[i][0], x[i][1]);
    }
  }
}

/// A thread's share of a tile of weights, from before its stage is free until it is stored there.
template <class Columns>
struct PendingColumns {
  const Half* source;
  int count;

  __device__ PendingColumns(const HalfColumns& b, int k)
      : source(b.tile(k)),
        count(min(job_columns, b.count + (-b.count & (half_column_unit - 1))) * half_tile_depth) {}

  __device__ void store(const HalfColumns& /*b*/, Half* tile, Gate& filled) const {
    if constexpr (copies_b_in_bulk) {
      if (team_thread() == 0) filled.arrive_after_bulk_copy(tile, source, count * sizeof(Half));
    } else {
#pragma unroll
      for (int i = 0; i < job_columns * half_tile_depth; i += 8 * team_threads) {
        const int own = i + 8 * team_thread();
        start_copy<4>(tile + own, source + own, own < count);
      }
    }
  }
};

template <>
struct PendingColumns<CodedColumns> {
  static constexpr int column_step = team_threads * Codes::run / half_tile_depth;
  CodeRun runs[job_columns / column_step];
  int terms;  ///< Of each run that exist.

  __device__ static int own_k() { return threadIdx.x % 4 * Codes::run; }

  __device__ PendingColumns(const CodedColumns& b, int k) : terms(b.depth - k - own_k()) {
#pragma unroll
    for (int i = 0; i < job_columns / column_step; ++i) {
      const int column = i * column_step + tile_column(team_thread() / 4);
      runs[i] = CodeRun::read(b, min(column, b.count - 1), k + own_k());
    }
  }

  __device__ void store(const CodedColumns& b, Half* tile, Gate& /*filled*/) const {
#pragma unroll
    for (int i = 0; i < job_columns / column_step * 2; ++i) {
      const CodeRun& run = runs[i / 2];
      const auto weight = [&](int k) { return run.unscaled(b.codes, k) * run.scale; };
      Vector<unsigned, 4> pairs;
#pragma unroll
      for (int j = 0; j < 4; ++j)
        pairs.at[j] = pair_of<Half>(weight(i % 2 * 8 + 2 * j), weight(i % 2 * 8 + 2 * j + 1));
      // The code that pads a column may stand for a number too large for a half.
      if (const int left = terms - i % 2 * 8; left < 8) {
#pragma unroll
        for (int j = 0; j < 4; ++j)
          pairs.at[j] &= left > 2 * j + 1 ? ~0U : left > 2 * j ? 0xFFFF : 0;
      }
      Half* place = tile + i / 2 * column_step * half_tile_depth +
                    half_tile_offset(team_thread() / 4, own_k() + i % 2 * 8);
      vector_at<4>(reinterpret_cast<unsigned*>(place)) = pairs;
    }
  }
};

__device__ inline void load_jobs(const HalfProductArguments& arguments, HalfRing& ring, int team) {
  const ProductArguments& in = arguments.product;
  const int top = team_thread() / 32 * warp_rows;
  Slot slot;
#pragma unroll 1
  for (int number = blockIdx.x; number < arguments.jobs; number += gridDim.x) {
    const Job job(arguments, number);
    const auto a =
        rows_from<32>(in, job.matrix, job.first_row + top, warp_rows, ring.corners[team] + top)
            .from(copies_a ? threadIdx.x % 32 / 8 : 0);
    auto b = columns_of<!has_codes>(in, job.matrix, job.first_column);
#pragma unroll 1
    for (int k = job.begin; k < job.end; k += half_tile_depth, slot.advance()) {
      if ((slot.lap * stages + slot.stage) % loaders != team) continue;
      Stage& stage = ring.tiles[slot.stage];
      Gate& filled = ring.filled[slot.stage];
      const PendingColumns<decltype(b)> columns(b, k);
      ring.emptied[slot.stage].wait(slot.lap - 1);
      if (!has_codes) columns.store(b, stage.b, filled);
      wait_for_earlier_kernels();
      if constexpr (copies_a) {
        copy_rows(stage.a + top * half_tile_depth, a, k);
      } else {
        round_rows(stage.a + top * half_tile_depth, a, k);
      }
      if (has_copies) filled.arrive_after_copies();
      if (has_codes) columns.store(b, stage.b, filled);
      if (has_stores) filled.arrive();
    }
  }
  commit_copies();
  wait_for_copies<0>();
}

}  // namespace tenon::cuda
