// All the steps of a recurrent layer for many samples, on tensor cores. A block keeps the states of
// its samples in shared memory, and a warp computes the gates of eight units for all of them.
//
// Given: `Projected` and `Result`. The weights are [gates * hidden][depth], with zeros after each
// row up to a multiple of eight.
// Settings: cell, gates, hidden, sample_fragments (of 16), has_pairs, arithmetic, stack_rank (0).
#include "cells.cuh"
#include "fragments.cuh"

namespace tenon::cuda {

using Number = math::Quick<math::Care::full>;
constexpr int warps = (hidden + 7) / 8;
constexpr int depth = 8 * warps;
constexpr int depth_fragments = (hidden + 15) / 16;
constexpr int samples = 16 * sample_fragments;
/// A lane has two adjacent units of every eighth sample, in the order of fragments.cuh's sums.
constexpr int own_count = 4 * sample_fragments;

/// An odd number of fragments keeps the lanes that read at once in different banks.
using States = float[samples][(depth_fragments | 1) * 16];

__device__ inline int own_sample(int i) { return i / 2 * 8 + threadIdx.x % 32 / 4; }
__device__ inline int own_unit(int i) { return threadIdx.x / 32 * 8 + threadIdx.x % 4 * 2 + i % 2; }

__device__ inline float sum_plainly(const float* states, const float* weights) {
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < hidden; ++k) sum = fmaf(states[k], weights[k], sum);
  return sum;
}

/// sums[gate] = the states times that gate's weights, for the gates [first, last).
template <int first, int last>
__device__ inline void multiply(float (&sums)[gates][own_count], const States& states,
                                const float* weights) {
  const int g = threadIdx.x % 32 / 4;
  const int unit = min(threadIdx.x / 32 * 8 + g, hidden - 1);
#pragma unroll
  for (int i = first * own_count; i < last * own_count; ++i) sums[i / own_count][i % own_count] = 0;
#pragma unroll
  for (int d = 0; d < depth_fragments; ++d) {
    const int k = 16 * d + threadIdx.x % 4 * 4;
    Narrowed columns[gates];
#pragma unroll
    for (int gate = first; gate < last; ++gate)
      columns[gate] =
          Narrowed(k < depth ? quad_at(weights + (gate * hidden + unit) * depth + k) : Quad{});
#pragma unroll
    for (int f = 0; f < sample_fragments; ++f) {
      const Narrowed upper(quad_at(&states[16 * f + g][k]));
      const Narrowed lower(quad_at(&states[16 * f + 8 + g][k]));
#pragma unroll
      for (int gate = first; gate < last; ++gate)
        add_products(sums[gate] + 4 * f, upper, lower, columns[gate]);
    }
  }
  float zero = 0;
#pragma unroll
  for (int i = first * own_count; i < last * own_count; ++i)
    zero = fmaf(sums[i / own_count][i % own_count], 0.0F, zero);
  if (zero == 0) return;
#pragma unroll
  for (int i = first * own_count; i < last * own_count; ++i) {
    float& sum = sums[i / own_count][i % own_count];
    const int column = i / own_count * hidden + min(own_unit(i), hidden - 1);
    if (!is_finite(sum))
      sum = sum_plainly(states[own_sample(i % own_count)], weights + column * depth);
  }
}

/// A lane's elements of a tensor. Samples and units past the end repeat the last ones.
template <class T>
class Own {
 public:
  __device__ Own(const RecurrentArguments::Sequence& tensor, int64_t sample_count)
      : tensor_(tensor), sample_count_(sample_count) {}

  __device__ void read(T (&values)[own_count], int64_t step, int part) const {
#pragma unroll
    for (int i = 0; i < own_count; i += width)
      vector_at<width>(values + i) = vector_at<width>(address(step, part, i));
  }

  __device__ void write(const Number (&values)[own_count], int64_t step, int part) const {
#pragma unroll
    for (int i = 0; i < own_count; i += width) {
      Vector<T, width> stored;
#pragma unroll
      for (int j = 0; j < width; ++j) stored.at[j] = stored_as<T>(values[i + j].value);
      if (sample(i) < sample_count_ && own_unit(i) < hidden)
        vector_at<width>(address(step, part, i)) = stored;
    }
  }

 private:
  static constexpr int width = has_pairs ? 2 : 1;

  __device__ static int64_t sample(int i) { return blockIdx.x * int64_t{samples} + own_sample(i); }
  __device__ T* address(int64_t step, int part, int i) const {
    return static_cast<T*>(tensor_.data) + step * tensor_.step +
           integers::minimum(sample(i), sample_count_ - 1) * tensor_.row + part * hidden +
           min(own_unit(i), hidden - width);
  }

  const RecurrentArguments::Sequence& tensor_;
  int64_t sample_count_;
};

template <class Value>
__device__ inline void share(States& states, Value value) {
#pragma unroll
  for (int i = 0; i < own_count; ++i) {
    if (own_unit(i) < hidden) states[own_sample(i)][own_unit(i)] = value(i).value;
  }
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(32 * warps, warps <= 8 ? 2 : 1)
    tenon_recurrent_tiles(TENON_ARGUMENTS(RecurrentArguments) a) {
  start_kernel();
  __shared__ __align__(16) States shared[2];
  for (int i = threadIdx.x; i < sizeof(shared) / sizeof(float); i += 32 * warps)
    (&shared[0][0][0])[i] = 0;
  __syncthreads();
  const auto* weights = static_cast<const float*>(a.recurrence);
  const Own<Projected> projected(a.projected, a.samples);
  const Own<Result> result(a.result, a.samples);
  Number biases[2];
  Number h[own_count];
  Number c[own_count];
#pragma unroll
  for (int i = 0; i < own_count; ++i) {
    const int unit = min(own_unit(i), hidden - 1);
    const int64_t sample =
        integers::minimum(blockIdx.x * int64_t{samples} + own_sample(i), a.samples - 1);
    const float* initial =
        static_cast<const float*>(a.initial.data) + sample * a.initial.row + unit;
    biases[i % 2] = Number(static_cast<const float*>(a.bias)[unit]);
    h[i] = Number(initial[0]);
    if (cell == lstm) c[i] = Number(initial[hidden]);
  }
#pragma unroll 1
  for (int64_t step = 0; step < a.steps; ++step) {
    alignas(8) Projected given[gates][own_count];
#pragma unroll
    for (int gate = 0; gate < gates; ++gate) projected.read(given[gate], step, gate);
    States& states = shared[cell == gru ? 0 : step % 2];
    share(states, [&](int i) { return h[i]; });
    float sums[gates][own_count];
    multiply<0, (cell == gru ? 2 : gates)>(sums, states, weights);
    if constexpr (cell == gru) {
      share(shared[1], [&](int i) {
        return math::sigmoid(Number(sums[1 % gates][i] + value_of(given[1 % gates][i]))) * h[i];
      });
      multiply<2, gates>(sums, shared[1], weights);
    }
#pragma unroll
    for (int i = 0; i < own_count; ++i) {
      advance(
          h[i], c[i], [&](int gate) { return sums[gate][i]; },
          [&](int gate) { return value_of(given[gate][i]); }, biases[i % 2]);
    }
    result.write(h, step, 0);
    if (cell == lstm) result.write(c, step, 1);
  }
}

}  // namespace tenon::cuda
