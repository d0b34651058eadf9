// Attention whose scores never leave the registers. A warp takes 16 queries through the keys, a
// chunk at a time, and rescales what it has summed whenever a larger score turns up. Keys and
// values pass through a ring of stages in shared memory. Where there are few queries, `slices`
// warps share the keys of each stage, and blocks may share the keys too.
//
// Settings: row_warps, slices, stages, depth_fragments (of 16), column_blocks, key_fragments (of
// 16, in a chunk), k_has_quads, v_has_quads, has_ends, is_capped, has_half_cache, arithmetic,
// stack_rank.
#include "attention_partials.cuh"
#include "fragments.cuh"

namespace tenon::cuda {

constexpr int threads = 32 * row_warps * slices;
constexpr int block_rows = 16 * row_warps;
constexpr int chunk = 16 * key_fragments;
constexpr int stage_keys = slices * chunk;

/// Both layouts keep the lanes that read at once in different banks.
struct Chunk {
  float k[chunk][(depth_fragments | 1) * 16];
  float v[chunk][width];

  __device__ static int v_column(int key, int column) { return column ^ key % 16 / 4 * 8; }
};

/// Starts to copy `columns` of a stage's keys, with zeros outside the matrix.
template <int columns, bool has_quads, class Target>
__device__ inline void start_rows(const Matrix& matrix, int first_key, int keys, int matrix_columns,
                                  Target target) {
  constexpr int count = has_quads ? 4 : 1;
  constexpr int row_threads = (columns <= 16   ? 16
                               : columns <= 32 ? 32
                               : columns <= 64 ? 64
                                               : 128) /
                              count;
  constexpr int key_step = threads / row_threads;
  const int column = threadIdx.x % row_threads * count;
  const int own_key = threadIdx.x / row_threads;
  if (column >= columns || own_key >= stage_keys) return;
  Pointer source = matrix.at(first_key + own_key, column);
  const int keys_left = column < matrix_columns ? keys - first_key - own_key : 0;
#pragma unroll 8
  for (int key = 0; key < stage_keys; key += key_step, source += key_step * matrix.row_stride)
    start_copy<count>(target(own_key + key, column), source.address, key < keys_left);
}

__device__ inline void start_stage(const AttentionArguments& in, const Head& head, int first_key,
                                   Chunk* stage) {
  start_rows<16 * depth_fragments, k_has_quads>(
      head.k, first_key, in.keys, in.depth,
      [&](unsigned key, int column) { return &stage[key / chunk].k[key % chunk][column]; });
  start_rows<width, v_has_quads>(
      head.v, first_key, in.keys, in.shape.columns, [&](unsigned key, int column) {
        return &stage[key / chunk].v[key % chunk][Chunk::v_column(key, column)];
      });
}

/// A lane's share of queries g and g + 8, which are its two halves.
class Queries {
 public:
  __device__ Queries(const AttentionArguments& in, const Head& head, int first_row)
      : in_(in), head_(head) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      rows_[half] = min(first_row + 8 * half + g_, in.shape.rows - 1);
      if (has_ends) seen_[half] = head.seen_by(in, rows_[half]);
#pragma unroll
      for (int d = 0; d < depth_fragments; ++d)
        q_[half][d] = Narrowed(head.q.read(rows_[half], 16 * d + 4 * t_, in.depth));
    }
  }

  __device__ void add(const Chunk& keys, int first_key) {
    Quad scores[2][key_fragments];
#pragma unroll
    for (int i = 0; i < 2 * key_fragments; ++i)
      scores[i % 2][i / 2] =
          head_.mask.read(rows_[i % 2], first_key + i / 2 * 16 + 4 * t_, in_.keys);
    add_scores(keys, first_key, scores);
#pragma unroll
    for (int half = 0; half < 2; ++half) turn_into_weights(half, scores[half]);
#pragma unroll
    for (int f = 0; f < key_fragments; ++f)
      add_values(keys, 16 * f, Narrowed(scores[0][f]), Narrowed(scores[1][f]));
  }

  __device__ void store(Partial* partials) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Partial& partial = partials[8 * half + g_];
      float total = total_[half];
      total += __shfl_xor_sync(~0U, total, 1);
      total += __shfl_xor_sync(~0U, total, 2);
      if (t_ == 0) {
        partial.largest = largest_[half];
        partial.total = total;
      }
#pragma unroll
      for (int i = 0; i < 8 * column_blocks; ++i)
        partial.values[i / 8 * 32 + 8 * t_ + i % 8] = sums_[i / 8][i % 4][2 * half + i % 8 / 4];
    }
  }

 private:
  /// Each 16 keys are dealt to two fragments so that a lane gets the scores of keys 4 t to 4 t + 3.
  __device__ void add_scores(const Chunk& keys, int first_key,
                             Quad (&scores)[2][key_fragments]) const {
    float products[2 * key_fragments][4] = {};
#pragma unroll
    for (int d = 0; d < depth_fragments; ++d) {
#pragma unroll
      for (int j = 0; j < 2 * key_fragments; ++j) {
        const float* key = keys.k[j / 2 * 16 + j % 2 * 2 + g_ / 2 * 4 + g_ % 2];
        add_products(products[j], q_[0][d], q_[1][d], Narrowed(quad_at(key + 16 * d + 4 * t_)));
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int i = 0; i < 4 * key_fragments; ++i) {
        float& score = scores[half][i / 4].at[i % 4];
        score = head_.logit(in_, products[i / 2][2 * half + i % 2], score);
        const int key = first_key + i / 4 * 16 + 4 * t_ + i % 4;
        if (has_ends ? !seen_[half].has(key) : key >= in_.keys) score = -INFINITY;
      }
    }
  }

  __device__ void turn_into_weights(int half, Quad (&scores)[key_fragments]) {
    float largest = largest_[half];
#pragma unroll
    for (int i = 0; i < 4 * key_fragments; ++i) largest = fmaxf(largest, scores[i / 4].at[i % 4]);
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, 1));
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, 2));
    const float decay = weight_of(largest_[half], largest);
    largest_[half] = largest;
    total_[half] *= decay;
#pragma unroll
    for (int i = 0; i < 8 * column_blocks; ++i) sums_[i / 8][i % 4][2 * half + i % 8 / 4] *= decay;
#pragma unroll
    for (int i = 0; i < 4 * key_fragments; ++i) {
      float& score = scores[i / 4].at[i % 4];
      score = weight_of(score, largest);
      total_[half] += score;
    }
  }

  /// Column g of a block's fragment u is column 4 g + u of the values, so that lanes read quads.
  __device__ void add_values(const Chunk& keys, int first_key, const Narrowed& upper,
                             const Narrowed& lower) {
#pragma unroll
    for (int block = 0; block < column_blocks; ++block) {
      Quad v[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        v[i] =
            quad_at(keys.v[first_key + 4 * t_ + i] + 32 * block + Chunk::v_column(4 * t_, 4 * g_));
#pragma unroll
      for (int u = 0; u < 4; ++u) {
        add_products(sums_[block][u], upper, lower,
                     Narrowed(Quad{{v[0].at[u], v[1].at[u], v[2].at[u], v[3].at[u]}}));
      }
    }
  }

  const AttentionArguments& in_;
  const Head& head_;
  const int g_ = threadIdx.x % 32 / 4;
  const int t_ = threadIdx.x % 4;
  int rows_[2];
  KeyRange seen_[2];
  Narrowed q_[2][depth_fragments];
  float largest_[2] = {-INFINITY, -INFINITY};
  float total_[2] = {};
  float sums_[column_blocks][4][4] = {};
};

extern "C" __global__ void __launch_bounds__(threads)
    tenon_attention(TENON_ARGUMENTS(AttentionArguments) in) {
  let_next_kernel_start();
  int matrix = blockIdx.x;
  const int first_row = take_digit(matrix, in.row_tiles) * block_rows;
  const int rows = min(block_rows, in.shape.rows - first_row);
  int begin = blockIdx.y * in.part_keys;
  int end = min(begin + in.part_keys, in.keys);
  const int warp = threadIdx.x / 32;
  const int slice = slices == 1 ? 0 : warp / row_warps;
  wait_for_earlier_kernels();
  const Head head(in, StackIndex(in.shape, matrix));
  if (has_ends) {
    const KeyRange any = seen_by_any(in, head, first_row, rows);
    begin = max(begin, any.first / stage_keys * stage_keys);
    end = min(end, any.last);
  }

  auto* ring = reinterpret_cast<Chunk(*)[slices]>(dynamic_shared_memory());
  const auto start = [&](unsigned step) {
    const int first_key = begin + step * stage_keys;
    if (first_key < end) start_stage(in, head, first_key, ring[step % stages]);
    commit_copies();
  };
#pragma unroll 1
  for (int step = 0; step < stages - 1; ++step) start(step);
  Queries queries(in, head, first_row + warp % row_warps * 16);
#pragma unroll 1
  for (int step = 0; begin + step * stage_keys < end; ++step) {
    wait_for_copies<stages - 2>();
    __syncthreads();
    start(step + stages - 1);
    const int first_key = begin + step * stage_keys + slice * chunk;
    if (first_key < end) queries.add(ring[step % stages][slice], first_key);
  }
  __syncthreads();
  auto* partials = reinterpret_cast<Partial*>(ring);  // [slices][block_rows]
  queries.store(partials + warp * 16);
  __syncthreads();

#pragma unroll 1
  for (int i = threadIdx.x; i < rows * (width / 4); i += threads) {
    const int row = i / (width / 4);
    const int column = i % (width / 4) * 4;
    const MergedQuad merged(partials + row, slices, block_rows, column);
    if (in.part_count > 1) {
      merged.store(parts_of(in, matrix, first_row + row)[blockIdx.y], column);
    } else {
      merged.finish(in, head, first_row + row, column);
    }
  }
}

}  // namespace tenon::cuda
