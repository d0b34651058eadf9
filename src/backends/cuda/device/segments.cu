// One stage of a stable radix sort of indices. A pass counts each block's digits, adds the counts
// up, and moves the entries. An index that is out of range sorts after all others.
#include "threads.cuh"

namespace tenon::cuda {

using Stage = SegmentsArguments::Stage;
constexpr int digits = 1 << SegmentsArguments::digit_bits;
constexpr int rounds = SegmentsArguments::block_entries / threads_a_block;
constexpr int warps = threads_a_block / 32;
static_assert(digits == threads_a_block);

__device__ inline int64_t entry_count(const SegmentsArguments& a) {
  return a.lines.count * a.length.size;
}

/// A warp takes neighbouring entries, 32 in each round.
__device__ inline int64_t entry_in(int round) {
  return blockIdx.x * int64_t{SegmentsArguments::block_entries} +
         (threadIdx.x / 32 * rounds + round) * 32 + threadIdx.x % 32;
}

__device__ inline int64_t key_of(const SegmentsArguments& a, int64_t entry) {
  if (a.from.keys != nullptr) return a.from.keys[entry];
  const int64_t place = take_index(entry, a.length);
  int64_t index = a.indices[Offsets<1>(a.lines, entry)[0] + place * a.step];
  return a.alarm.accepts(index, a.size) ? entry * a.size + index : a.lines.count * a.size;
}

/// The sum of the earlier threads' numbers. All the block's threads call it.
__device__ inline unsigned sum_before(unsigned own, unsigned& total) {
  __shared__ unsigned of_warps[warps];
  const int lane = threadIdx.x % 32;
  unsigned sum = own;
  for (int distance = 1; distance < 32; distance *= 2) {
    const unsigned other = __shfl_sync(~0U, sum, (lane - distance) & 31);
    if (lane >= distance) sum += other;
  }
  __syncthreads();
  if (lane == 31) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  total = 0;
  for (unsigned warp = 0; warp < warps; ++warp) {
    if (warp == threadIdx.x / 32) sum += total;
    total += of_warps[warp];
  }
  return sum - own;
}

__device__ inline void count_digits(const SegmentsArguments& a) {
  __shared__ unsigned counts[digits];
  counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    if (entry_in(round) < entry_count(a))
      atomicAdd(&counts[key_of(a, entry_in(round)) >> a.shift & (digits - 1)], 1U);
  }
  __syncthreads();
  a.counts[threadIdx.x * a.blocks + blockIdx.x] = counts[threadIdx.x];
}

/// A block for each digit.
__device__ inline void add_up(const SegmentsArguments& a) {
  unsigned* counts = a.counts + blockIdx.x * a.blocks;
  unsigned earlier = 0;
  for (int64_t first = 0; first < a.blocks; first += threads_a_block) {
    const int64_t block = first + threadIdx.x;
    unsigned total;
    const unsigned before = sum_before(block < a.blocks ? counts[block] : 0, total);
    if (block < a.blocks) counts[block] = earlier + before;
    earlier += total;
  }
  if (threadIdx.x == 0) a.counts[digits * a.blocks + blockIdx.x] = earlier;
}

__device__ inline void move_entries(const SegmentsArguments& a) {
  // First how many of each digit a warp has, and then where its first one goes.
  __shared__ unsigned places[warps][digits];
  unsigned* own = places[threadIdx.x / 32];
  for (int warp = 0; warp < warps; ++warp) places[warp][threadIdx.x] = 0;
  int64_t keys[rounds];
#pragma unroll
  for (int round = 0; round < rounds; ++round)
    keys[round] = entry_in(round) < entry_count(a) ? key_of(a, entry_in(round)) : -1;
  unsigned total;
  unsigned place = a.counts[threadIdx.x * a.blocks + blockIdx.x] +
                   sum_before(a.counts[digits * a.blocks + threadIdx.x], total);

  unsigned ranks[rounds];
#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    const int digit = keys[round] >> a.shift & (digits - 1);
    unsigned peers = __ballot_sync(~0U, keys[round] >= 0);
#pragma unroll
    for (int bit = 1; bit < digits; bit *= 2)
      peers &= __ballot_sync(~0U, (digit & bit) != 0) ^ ((digit & bit) != 0 ? 0U : ~0U);
    const int earlier = __popc(peers & ((1U << threadIdx.x % 32) - 1));
    ranks[round] = own[digit] + earlier;
    __syncwarp();
    if (keys[round] >= 0 && earlier == 0) own[digit] += __popc(peers);
    __syncwarp();
  }
  __syncthreads();
  for (int warp = 0; warp < warps; ++warp) {
    const unsigned count = places[warp][threadIdx.x];
    places[warp][threadIdx.x] = place;
    place += count;
  }
  __syncthreads();
#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    if (keys[round] < 0) continue;
    const unsigned target = own[keys[round] >> a.shift & (digits - 1)] + ranks[round];
    a.to.keys[target] = keys[round];
    a.to.order[target] = a.from.order != nullptr ? a.from.order[entry_in(round)] : entry_in(round);
  }
}

__device__ inline void find_starts(const SegmentsArguments& a) {
  const int64_t count = entry_count(a);
  for (int64_t position = first_item(); position <= a.size; position += item_step()) {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (a.to.keys[middle] < position) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    a.starts[position] = low;
  }
}

extern "C" __global__ void tenon_segments(TENON_ARGUMENTS(SegmentsArguments) a) {
  start_kernel();
  if (a.stage == Stage::count) count_digits(a);
  if (a.stage == Stage::add_up) add_up(a);
  if (a.stage == Stage::move) move_entries(a);
  if (a.stage == Stage::find_starts) find_starts(a);
}

}  // namespace tenon::cuda
