// All the steps of a recurrent layer. A block keeps the states of a few samples in shared memory,
// and a thread computes one unit's gates for `each` of them.
//
// Given: `Element`, and `Projected` and `Result`, which may be 16 bits.
// Settings: cell, gates, hidden, each.
#include "cells.cuh"
#include "threads.cuh"

namespace tenon::cuda {

constexpr int groups = threads_a_block / hidden;

struct alignas(sizeof(Element) * each < 16 ? sizeof(Element) * each : 16) Unit {
  Element of[each];
};

/// sums[gate] = the states times that gate's weights, for the gates [first, last).
template <int first, int last>
__device__ void multiply(Unit (&sums)[gates], const Unit* states, const Element* weights) {
#pragma unroll
  for (int gate = first; gate < last; ++gate) sums[gate] = {};
#pragma unroll 8
  for (int k = 0; k < hidden; ++k) {
    const Unit state = states[k];
#pragma unroll
    for (int gate = first; gate < last; ++gate) {
      const Element weight = weights[(k * gates + gate) * hidden];
#pragma unroll
      for (int i = 0; i < each; ++i)
        sums[gate].of[i] = math::mul_add(state.of[i], weight, sums[gate].of[i]);
    }
  }
}

extern "C" __global__ void __launch_bounds__(groups* hidden)
    tenon_recurrent(TENON_ARGUMENTS(RecurrentArguments) a) {
  start_kernel();
  __shared__ Unit shared[2][groups][hidden];
  const int unit = threadIdx.x % hidden;
  const int group = threadIdx.x / hidden;
  const int64_t first = (blockIdx.x * int64_t{groups} + group) * each;
  const Element* weights = static_cast<const Element*>(a.recurrence) + unit;
  const Element bias = static_cast<const Element*>(a.bias)[unit];
  // Samples past the end repeat the last one.
  const auto at = [&](auto type, const RecurrentArguments::Sequence& tensor, int64_t step, int i) {
    const int64_t sample = first + i < a.samples ? first + i : a.samples - 1;
    return static_cast<decltype(type)*>(tensor.data) + step * tensor.step + sample * tensor.row +
           unit;
  };

  Unit h;
  Unit c;
#pragma unroll
  for (int i = 0; i < each; ++i) {
    h.of[i] = *at(Element(), a.initial, 0, i);
    if (cell == lstm) c.of[i] = at(Element(), a.initial, 0, i)[hidden];
  }
  for (int64_t step = 0; step < a.steps; ++step) {
    Unit* states = shared[cell == gru ? 0 : step % 2][group];
    states[unit] = h;
    Unit given[gates];
#pragma unroll
    for (int i = 0; i < each * gates; ++i)
      given[i / each].of[i % each] =
          value_of(at(Projected(), a.projected, step, i % each)[i / each * hidden]);
    __syncthreads();
    Unit sums[gates];
    multiply<0, (cell == gru ? 2 : gates)>(sums, states, weights);
    if constexpr (cell == gru) {
#pragma unroll
      for (int i = 0; i < each; ++i)
        shared[1][group][unit].of[i] =
            math::sigmoid(sums[1 % gates].of[i] + given[1 % gates].of[i]) * h.of[i];
      __syncthreads();
      multiply<2, gates>(sums, shared[1][group], weights);
    }
#pragma unroll
    for (int i = 0; i < each; ++i) {
      advance(
          h.of[i], c.of[i], [&](int gate) { return sums[gate].of[i]; },
          [&](int gate) { return given[gate].of[i]; }, bias);
      if (first + i >= a.samples) continue;
      Result* result = at(Result(), a.result, step, i);
      result[0] = stored_as<Result>(h.of[i]);
      if (cell == lstm) result[hidden] = stored_as<Result>(c.of[i]);
    }
  }
}

}  // namespace tenon::cuda
