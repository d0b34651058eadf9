// One step of one unit of a recurrent layer, as ir/recurrence.hpp defines it.
// Settings: cell, gates.
#pragma once

#include "elements.cuh"
#include "quick.hpp"

namespace tenon::cuda {

// As in ir::Recurrent.
enum Cell { rnn, gru, gru_reset_after, lstm };

/// `sum(gate)` is the state's product with that gate's weights, and `given(gate)` the input's.
template <class T, class Sum, class Given>
__device__ inline void advance(T& h, T& c, Sum sum, Given given, T bias) {
  const auto both = [&](int gate) { return T(sum(gate % gates)) + T(given(gate % gates)); };
  if constexpr (cell == rnn) {
    h = math::tanh(both(0));
  } else if constexpr (cell == lstm) {
    c = math::sigmoid(both(2)) * c + math::sigmoid(both(0)) * math::tanh(both(3));
    h = math::sigmoid(both(1)) * math::tanh(c);
  } else {
    const T update = math::sigmoid(both(0));
    const T candidate =
        cell == gru ? both(2)
                    : T(given(gates - 1)) + math::sigmoid(both(1)) * (T(sum(gates - 1)) + bias);
    h = (T(1) - update) * math::tanh(candidate) + update * h;
  }
}

}  // namespace tenon::cuda
