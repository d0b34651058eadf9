// All the steps of a recurrent layer. A block keeps the states of a few samples in shared memory,
// and a thread computes one unit's gates for `each` of them.
//
// Given: `Element`.
// Settings: cell, gates, hidden, each.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

// As in ir::Recurrent.
enum Cell { rnn, gru, gru_reset_after, lstm };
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
  const auto at = [&](const RecurrentArguments::Sequence& tensor, int64_t step, int i) {
    const int64_t sample = first + i < a.samples ? first + i : a.samples - 1;
    return static_cast<Element*>(tensor.data) + step * tensor.step + sample * tensor.row + unit;
  };

  Unit h;
  Unit c;
#pragma unroll
  for (int i = 0; i < each; ++i) {
    h.of[i] = *at(a.initial, 0, i);
    if (cell == lstm) c.of[i] = at(a.initial, 0, i)[hidden];
  }
  for (int64_t step = 0; step < a.steps; ++step) {
    Unit* states = shared[cell == gru ? 0 : step % 2][group];
    states[unit] = h;
    Unit given[gates];
#pragma unroll
    for (int i = 0; i < each * gates; ++i)
      given[i / each].of[i % each] = at(a.projected, step, i % each)[i / each * hidden];
    __syncthreads();
    Unit sums[gates];
    const auto sum = [&](int gate, int i) {
      return sums[gate % gates].of[i] + given[gate % gates].of[i];
    };
    multiply<0, (cell == gru ? 2 : gates)>(sums, states, weights);
    if constexpr (cell == gru) {
#pragma unroll
      for (int i = 0; i < each; ++i)
        shared[1][group][unit].of[i] = math::sigmoid(sum(1, i)) * h.of[i];
      __syncthreads();
      multiply<2, gates>(sums, shared[1][group], weights);
    }
#pragma unroll
    for (int i = 0; i < each; ++i) {
      if (cell == rnn) {
        h.of[i] = math::tanh(sum(0, i));
      } else if (cell == lstm) {
        c.of[i] =
            math::sigmoid(sum(2, i)) * c.of[i] + math::sigmoid(sum(0, i)) * math::tanh(sum(3, i));
        h.of[i] = math::sigmoid(sum(1, i)) * math::tanh(c.of[i]);
      } else {
        const Element update = math::sigmoid(sum(0, i));
        const Element candidate = cell == gru
                                      ? sum(2, i)
                                      : given[gates - 1].of[i] + math::sigmoid(sum(1, i)) *
                                                                     (sums[gates - 1].of[i] + bias);
        h.of[i] = (1 - update) * math::tanh(candidate) + update * h.of[i];
      }
      if (first + i >= a.samples) continue;
      *at(a.result, step, i) = h.of[i];
      if (cell == lstm) at(a.result, step, i)[hidden] = c.of[i];
    }
  }
}

}  // namespace tenon::cuda
