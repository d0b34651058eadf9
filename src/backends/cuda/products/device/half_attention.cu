// Attention over keys and values of 16 bits. A warp takes its queries through the keys, a chunk at
// a time, and rescales what it has summed whenever a larger score turns up. The scores stay in
// registers, and the chunks pass through two stages in shared memory.
//
// Settings: row_fragments (of 16, in a warp), depth_fragments (of 16), column_blocks (of 32),
// has_quads (the queries and the result), has_mask, has_ends, is_capped, has_half_cache,
// stack_rank.
#include "attention_partials.cuh"
#include "half_instructions.cuh"
#include "ptx.hpp"

namespace tenon::cuda {

constexpr int threads = 128;
constexpr int warp_rows = 16 * row_fragments;
constexpr int block_rows = threads / 32 * warp_rows;
constexpr int chunk = 64;
constexpr float log2_of_e = 1.44269504F;
/// Whether scores are kept as powers of two. A mask's lowest number would overflow as one.
constexpr bool is_binary = !has_mask && !is_capped;

/// The padding keeps the eight rows of a fragment in different banks.
struct Chunk {
  Half k[chunk][16 * depth_fragments + 8];
  Half v[chunk][width + 8];
};

/// A key's row in its chunk. Tensor cores give a lane two scores of every eight, and in this order
/// those of every 16 are for four adjacent keys, whose mask is one load.
__device__ inline int row_of_key(int key) { return (key & ~14) | (key & 2) << 2 | (key & 12) >> 1; }

/// Starts to copy a chunk's rows, with zeros outside the matrix.
template <int padded>
__device__ inline void start_rows(Half (&target)[chunk][padded], const Matrix& matrix,
                                  int first_key, int keys, int columns) {
  constexpr int octets = padded / 8 - 1;
  constexpr int row_threads = octets <= 2 ? 2 : octets <= 4 ? 4 : octets <= 8 ? 8 : 16;
  constexpr int key_step = threads / row_threads;
  const int own_key = threadIdx.x / row_threads;
  const int column = threadIdx.x % row_threads * 8;
  if (column >= 8 * octets) return;
  Pointer source = matrix.data + ((first_key + own_key) * matrix.row_stride + column);
  const int keys_left = column < columns ? keys - first_key - own_key : 0;
#pragma unroll
  for (int key = 0; key < chunk; key += key_step, source += key_step * matrix.row_stride)
    start_copy<4>(&target[row_of_key(own_key + key)][column], source.address, key < keys_left);
}

/// A lane's share of a warp's queries: rows g and g + 8 of each fragment.
class Queries {
 public:
  __device__ Queries(const AttentionArguments& in, const Head& head, int first_row)
      : in_(in), head_(head), first_row_(first_row) {
#pragma unroll
    for (int own = 0; own < own_rows; ++own) {
      largest_[own] = -INFINITY;
      if (has_ends) seen_[own] = head.seen_by(in, row(own));
      const Pointer query = head.q.at(row(own), 2 * t_);
#pragma unroll
      for (int i = 0; i < 2 * depth_fragments; ++i)
        q_[own / 2][i / 2][i % 2 * 2 + own % 2] = 8 * i < in.depth ? query_pair(query, 8 * i) : 0;
    }
  }

  /// Unless it `is_whole`, only `count` of the chunk's keys exist, or some may be hidden.
  template <bool is_whole>
  __device__ void add(const Chunk& keys, int first_key, int count) {
    float scores[row_fragments][chunk / 2] = {};
#pragma unroll
    for (int key = 0; key < chunk; key += 16) {
      if (!is_whole && key >= count) break;
#pragma unroll
      for (int d = 0; d < depth_fragments; ++d) {
        unsigned k[4];
        load_fragments(k, &keys.k[key + lane_ / 16 * 8 + lane_ % 8][16 * d + lane_ % 16 / 8 * 8]);
#pragma unroll
        for (int f = 0; f < row_fragments; ++f) mma_16_columns(scores[f] + key / 2, q_[f][d], k);
      }
    }
#pragma unroll
    for (int own = 0; own < own_rows; ++own) {
      turn_into_logits<is_whole>(own, scores[own / 2] + own % 2 * 2, first_key);
      turn_into_weights(own, scores[own / 2] + own % 2 * 2);
    }
#pragma unroll
    for (int key = 0; key < chunk; key += 16) {
      if (!is_whole && key >= count) break;
      add_values(keys, key, scores);
    }
  }

  __device__ void write() const {
    float zero = 0;
#pragma unroll
    for (int own = 0; own < own_rows; ++own) {
      float total = totals_[own];
      total += __shfl_xor_sync(~0U, total, 1);
      total += __shfl_xor_sync(~0U, total, 2);
      const bool sees_none =
          (has_ends ? seen_[own].last : in_.keys) == 0 || (in_.drops_nan && !(total > 0));
      const float factor = ptx::reciprocal(total);
      const Pointer result = head_.result.at(row(own), 0) + 2 * t_;
      const int columns = exists(own) ? in_.shape.columns : 0;
#pragma unroll
      for (int i = 0; i < width / 8; ++i) {
        const float* pair = sums_[own / 2] + 4 * i + own % 2 * 2;
        const float first = sees_none ? 0 : pair[0] * factor;
        const float second = sees_none ? 0 : pair[1] * factor;
        zero = fmaf(first + second, 0.0F, zero);
        if (8 * i < columns) write_pair(result + 8 * i, first, second);
      }
    }
    if (zero != 0) repair();
  }

  /// Whether every query of the warp sees all of a chunk.
  __device__ bool see_all(int first_key) const {
    bool all = first_key + chunk <= in_.keys;
    if (!has_ends) return all;
#pragma unroll
    for (const KeyRange& seen : seen_)
      all &= seen.has(first_key) && seen.has(first_key + chunk - 1);
    return __ballot_sync(~0U, all) == ~0U;
  }

 private:
  static constexpr int own_rows = 2 * row_fragments;

  __device__ int row(int own) const {
    return min(first_row_ + 8 * own + lane_ / 4, in_.shape.rows - 1);
  }
  __device__ bool exists(int own) const {
    return first_row_ + 8 * own + lane_ / 4 < in_.shape.rows;
  }

  /// A weight that is rounded to zero turns an infinite value into NaN, so those are done again.
  __device__ void repair() const {
#pragma unroll 1
    for (int i = 0; i < own_rows * width / 4; ++i) {
      const int own = i % own_rows;
      const int column = i / own_rows / 2 * 8 + 2 * t_ + i / own_rows % 2;
      if (!exists(own) || column >= in_.shape.columns) continue;
      const Pointer result = head_.result.at(row(own), column);
      if (!is_finite(*result)) result.set(attend_plainly(in_, head_, row(own), column));
    }
  }

  /// Among a row's scores, which come in pairs.
  __device__ static int place(int i) { return i / 2 * 4 + i % 2; }

  __device__ unsigned query_pair(Pointer query, int k) const {
    if (is_half(0) && has_quads) return *static_cast<const unsigned*>((query + k).address);
    const long long stride = has_quads ? 1 : head_.q.column_stride;
    return pair_of<Half>(*(query + k * stride), *(query + (k + 1) * stride));
  }

  __device__ static void write_pair(Pointer place, float first, float second) {
    if (!has_quads) {
      place.set(first);
      (place + 1).set(second);
    } else if (place.is_half) {
      *static_cast<unsigned*>(place.address) = pair_of<Half>(first, second);
    } else {
      vector_at<2>(static_cast<float*>(place.address)) = {{first, second}};
    }
  }

  template <bool is_whole>
  __device__ void turn_into_logits(int own, float* scores, int first_key) const {
    const auto key_of = [&](int i) { return first_key + 4 * t_ + i / 4 * 16 + i % 4; };
    Quad added[chunk / 16] = {};
    if (has_mask && is_whole && head_.mask.has_quads) {
      const auto* mask = static_cast<const float*>(head_.mask.at(row(own), 0).address) + key_of(0);
#pragma unroll
      for (int i = 0; i < chunk / 16; ++i) added[i] = quad_at(mask + 16 * i);
    } else if (has_mask) {
#pragma unroll
      for (int i = 0; i < chunk / 4; ++i)
        added[i / 4].at[i % 4] = *head_.mask.at(row(own), min(key_of(i), in_.keys - 1));
    }
#pragma unroll
    for (int i = 0; i < chunk / 4; ++i) {
      float& score = scores[place(i)];
      score = is_binary ? score * (head_.scale * log2_of_e)
                        : head_.logit(in_, score, added[i / 4].at[i % 4]);
      const int key = key_of(i);
      if (!is_whole && (has_ends ? !seen_[own].has(key) : key >= in_.keys)) score = -INFINITY;
    }
  }

  __device__ void turn_into_weights(int own, float* scores) {
    float largest = largest_[own];
#pragma unroll
    for (int i = 0; i < chunk / 4; ++i) largest = fmaxf(largest, scores[place(i)]);
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, 1));
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, 2));
    const float base = largest == -INFINITY ? 0.0F : largest;
    const auto weight = [&](float score) {
      return ptx::exp2(is_binary ? score - base : (score - base) * log2_of_e);
    };
    const float decay = weight(largest_[own]);
    largest_[own] = largest;
    totals_[own] *= decay;
#pragma unroll
    for (int i = 0; i < width / 4; ++i) sums_[own / 2][own % 2 * 2 + place(i)] *= decay;
#pragma unroll
    for (int i = 0; i < chunk / 4; ++i) totals_[own] += scores[place(i)] = weight(scores[place(i)]);
  }

  __device__ void add_values(const Chunk& keys, int key,
                             const float (&weights)[row_fragments][chunk / 2]) {
    unsigned pairs[row_fragments][4];
#pragma unroll
    for (int i = 0; i < 4 * row_fragments; ++i) {
      const float* pair = weights[i / 4] + key / 2 + i % 4 * 2;
      pairs[i / 4][i % 4] = pair_of<Half>(pair[0], pair[1]);
    }
#pragma unroll
    for (int left = 0; left < width; left += 16) {
      unsigned v[4];
      load_fragments<true>(v, &keys.v[key + lane_ % 16][left + lane_ / 16 * 8]);
#pragma unroll
      for (int f = 0; f < row_fragments; ++f) mma_16_columns(sums_[f] + left / 2, pairs[f], v);
    }
  }

  const AttentionArguments& in_;
  const Head& head_;
  const int lane_ = threadIdx.x % 32;
  const int t_ = threadIdx.x % 4;
  int first_row_;
  KeyRange seen_[own_rows];
  unsigned q_[row_fragments][depth_fragments][4];
  float largest_[own_rows];
  float totals_[own_rows] = {};
  float sums_[row_fragments][width / 2] = {};
};

extern "C" __global__ void __launch_bounds__(threads,
                                             row_fragments* width <= 64 && depth_fragments <= 4 ? 4
                                                                                                : 2)
    tenon_half_attention(TENON_ARGUMENTS(AttentionArguments) in) {
  let_next_kernel_start();
  // The last queries see the most keys, so they start first: those of all the heads in a batch.
  int batch = blockIdx.x;
  const int member = take_digit(batch, in.batch_heads);
  const int first_row = (in.row_tiles.value - 1 - take_digit(batch, in.row_tiles)) * block_rows;
  const int matrix = batch * in.batch_heads.value + member;
  if (matrix >= in.matrices) return;
  const int top = threadIdx.x / 32 * warp_rows;
  wait_for_earlier_kernels();
  const Head head(in, StackIndex(in.shape, matrix));
  const KeyRange any =
      has_ends ? seen_by_any(in, head, first_row, min(block_rows, in.shape.rows - first_row))
               : KeyRange{0, in.keys};

  auto* ring = reinterpret_cast<Chunk*>(dynamic_shared_memory());
  const auto start = [&](int first_key) {
    if (first_key >= any.last) return;
    Chunk& stage = ring[first_key / chunk % 2];
    start_rows(stage.k, head.k, first_key, any.last, in.depth);
    start_rows(stage.v, head.v, first_key, any.last, in.shape.columns);
    commit_copies();
  };
  const int begin = any.first / chunk * chunk;
  start(begin);
  Queries queries(in, head, first_row + top);
#pragma unroll 1
  for (int key = begin; key < any.last; key += chunk) {
    wait_for_copies<0>();
    __syncthreads();
    start(key + chunk);
    if (first_row + top >= in.shape.rows) continue;
    if (queries.see_all(key)) {
      queries.add<true>(ring[key / chunk % 2], key, chunk);
    } else {
      queries.add<false>(ring[key / chunk % 2], key, any.last - key);
    }
  }
  if (first_row + top < in.shape.rows) queries.write();
}

}  // namespace tenon::cuda
