// Attention for a few queries and a long cache, as when a decoder makes one token. Sixteen lanes
// share a key, and a block takes one query. For a long cache several blocks do, and the last to end
// merges their parts. The cache's length is only read from memory, so one launch serves any.
//
// Settings: warps, column_blocks (of 32), is_capped, has_mask, has_half_cache, stack_rank.
#include "attention_partials.cuh"

namespace tenon::cuda {

constexpr int key_lanes = 16;
constexpr int key_groups = 32 * warps / key_lanes;
constexpr int quads = width / (4 * key_lanes);  // Of a key, in each lane.
constexpr int in_flight = 4 / quads;

__device__ inline Quad read_cache(const Matrix& cache, int key, int column, int end) {
  return cache.with_quads(true).read(key, column, end);
}

/// A lane's columns of the sums over its group's keys.
class LaneSums {
 public:
  __device__ LaneSums(const AttentionArguments& in, const Head& head, int row)
      : in_(in), head_(head), row_(row) {
#pragma unroll
    for (int i = 0; i < quads; ++i) q_[i] = head.q.read(row, column(i), in.depth);
  }

  /// Takes `count` keys: first, first + key_groups, ..., of which those from `last` on count as
  /// hidden.
  template <int count>
  __device__ void add(int first, int last) {
    Quad k[count][quads];
    Quad v[count][quads];
    float scores[count];
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const int key = min(first + j * key_groups, last - 1);
      scores[j] = has_mask ? *head_.mask.at(row_, key) : 0;
#pragma unroll
      for (int i = 0; i < quads; ++i) {
        k[j][i] = read_cache(head_.k, key, column(i), in_.depth);
        v[j][i] = read_cache(head_.v, key, column(i),
                             first + j * key_groups < last ? in_.shape.columns : 0);
      }
    }
    float largest = largest_;
#pragma unroll
    for (int j = 0; j < count; ++j) {
      float product = 0;
#pragma unroll
      for (int i = 0; i < 4 * quads; ++i)
        product = fmaf(q_[i / 4].at[i % 4], k[j][i / 4].at[i % 4], product);
#pragma unroll
      for (int distance = key_lanes / 2; distance > 0; distance /= 2)
        product += __shfl_xor_sync(~0U, product, distance);
      scores[j] = first + j * key_groups < last ? head_.logit(in_, product, scores[j]) : -INFINITY;
      largest = fmaxf(largest, scores[j]);
    }
    rescale(largest);
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const float weight = weight_of(scores[j], largest);
      total_ += weight;
#pragma unroll
      for (int i = 0; i < 4 * quads; ++i)
        sums_[i / 4].at[i % 4] = fmaf(weight, v[j][i / 4].at[i % 4], sums_[i / 4].at[i % 4]);
    }
  }

  /// Leaves each warp's sums in its partial, all for the same largest score.
  __device__ void store(Partial* partials) {
    Partial& partial = partials[threadIdx.x / 32];
    float largest = fmaxf(largest_, __shfl_xor_sync(~0U, largest_, key_lanes));
    if (threadIdx.x % 32 == 0) partial.largest = largest;
    __syncthreads();
    largest = partials[threadIdx.x % warps].largest;
#pragma unroll
    for (int distance = warps / 2; distance > 0; distance /= 2)
      largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, distance));
    rescale(largest);
    total_ += __shfl_xor_sync(~0U, total_, key_lanes);
#pragma unroll
    for (int i = 0; i < 4 * quads; ++i)
      sums_[i / 4].at[i % 4] += __shfl_xor_sync(~0U, sums_[i / 4].at[i % 4], key_lanes);
    if (threadIdx.x % 32 >= key_lanes) return;
#pragma unroll
    for (int i = 0; i < quads; ++i) quad_at(partial.values + column(i)) = sums_[i];
    if (threadIdx.x % 32 == 0) partial.total = total_;
  }

  __device__ MergedQuad sum_of(const Partial* partials, int column) const {
    MergedQuad sum(partials, 0, 1, column);
    sum.largest = largest_;
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) {
      sum.total += partials[warp].total;
      sum.values += quad_at(partials[warp].values + column);
    }
    return sum;
  }

 private:
  __device__ static int column(int quad) {
    return 4 * (quad * key_lanes + threadIdx.x % key_lanes);
  }

  __device__ void rescale(float largest) {
    const float decay = weight_of(largest_, largest);
    largest_ = largest;
    total_ *= decay;
#pragma unroll
    for (int i = 0; i < 4 * quads; ++i) sums_[i / 4].at[i % 4] *= decay;
  }

  const AttentionArguments& in_;
  const Head& head_;
  int row_;
  Quad q_[quads];
  Quad sums_[quads] = {};
  float largest_ = -INFINITY;
  float total_ = 0;
};

/// A guess at the block's keys, from the cache's length when the launch was recorded.
__device__ inline void prefetch_first_keys(const AttentionArguments& in, const StackIndex& index) {
  constexpr int line = has_half_cache ? 64 : 32;  // Elements.
  const int share = max(in.part_keys, (in.keys + in.part_count - 1) / in.part_count);
  const int key = blockIdx.y * share + threadIdx.x / 2;
  if (key >= in.keys || in.window != 0) return;
  const Matrix cache = index.of(threadIdx.x % 2 == 0 ? in.k : in.v, has_half_cache);
  for (int column = 0; column < min(in.depth, in.shape.columns); column += line)
    prefetch(cache.at(key, column).address);
}

extern "C" __global__ void __launch_bounds__(32 * warps, quads == 1 ? 2 : 1)
    tenon_few_queries(TENON_ARGUMENTS(AttentionArguments) in) {
  let_next_kernel_start();
  int matrix = blockIdx.x;
  const int row = take_digit(matrix, in.row_tiles);
  const StackIndex index(in.shape, matrix);
  prefetch_first_keys(in, index);
  wait_for_earlier_kernels();
  const Head head(in, index);
  LaneSums sums(in, head, row);
  const KeyRange seen = head.seen_by(in, row);
  int share = in.part_keys;
  int parts = 1;
  if (const int count = seen.last - seen.first; count > share) {
    share = max(share, (count + in.part_count - 1) / in.part_count);
    parts = (count + share - 1) / share;
  }
  if (blockIdx.y >= parts) return;

  const int begin = seen.first + blockIdx.y * share;
  const int end = min(begin + share, seen.last);
  // A multiprocessor's instructions are the limit for a short cache, so idle warps skip the last
  // keys.
  const int group = threadIdx.x % 32 / key_lanes;
  int key = begin + threadIdx.x / 32 * 2;
  for (; key + (in_flight - 1) * key_groups < end; key += in_flight * key_groups)
    sums.add<in_flight>(key + group, end);
#pragma unroll 1
  for (; key < end; key += key_groups) sums.add<1>(key + group, end);
  auto* partials = reinterpret_cast<Partial*>(dynamic_shared_memory());  // [warps]
  sums.store(partials);
  __syncthreads();

  const int column = 4 * threadIdx.x;
  if (parts == 1) {
    if (column < width) sums.sum_of(partials, column).write(in, head, row, column, seen);
    return;
  }
  if (column < width)
    sums.sum_of(partials, column).store(parts_of(in, matrix, row)[blockIdx.y], column);
  __threadfence();
  __syncthreads();
  auto* is_last = reinterpret_cast<bool*>(partials);
  if (threadIdx.x == 0) {
    *is_last = atomicAdd(in.finished_parts + blockIdx.x, 1U) == parts - 1;
    if (*is_last) in.finished_parts[blockIdx.x] = 0;
  }
  __syncthreads();
  if (!*is_last || column >= width) return;
  __threadfence();
  MergedQuad(parts_of(in, matrix, row), parts, 1, column).write(in, head, row, column, seen);
}

}  // namespace tenon::cuda
