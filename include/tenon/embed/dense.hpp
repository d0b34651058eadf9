// The product of shared weights and one vector, for every number type.
#pragma once

#include "dual.hpp"
#include "half.hpp"
#include "pack.hpp"

namespace tenon::embed {

/// The distance between neighbours in each array of a dense layer.
template <int weight_k_, int weight_n_ = 1, int x_ = 1, int y_ = 1, int bias_ = 1>
struct Steps {
  static constexpr int weight_k = weight_k_;
  static constexpr int weight_n = weight_n_;
  static constexpr int x = x_;
  static constexpr int y = y_;
  static constexpr int bias = bias_;
};

/// Whether one sample may use vectors across its neurons. A compiler that offloads loops builds the
/// same function for its device, which has no such instructions.
inline constexpr bool vectorises_neurons =
#if defined(_OPENACC) || defined(KOKKOS_ENABLE_OPENMPTARGET) || \
    (defined(_OPENMP) && !defined(KOKKOS_VERSION))
    false;
#else
    TENON_VECTOR_BYTES > 0;
#endif

/// How many neurons are summed at once. Four neurons of a three-vector pack fill twelve of AVX2's
/// sixteen registers. Eight accumulators keep two multiply-add units busy.
template <class Value>
inline constexpr int neurons_at_once =
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    sizeof(Value) <= 8 ? 16 : 4;
#else
    sizeof(Value) <= 8 || sizeof(Value) == TENON_VECTOR_BYTES ? 8 : 4;
#endif

/// Neurons [0, count) of `dense`, each in an accumulator of its own.
template <int count, int depth, class Step, class Value, class Weight, class Bias>
TENON_INLINE void dense_block(Value* y, const Value* x, const Weight* weights, const Bias* bias) {
  Value totals[count];
  TENON_UNROLL
  for (int n = 0; n < count; ++n) totals[n] = Value(bias[n * Step::bias]);
  TENON_KEEP_LOOP
  for (int k = 0; k < depth; ++k) {
    const Weight* row = weights + k * Step::weight_k;
    const Value next = math::in_registers(x[k * Step::x]);
    TENON_UNROLL
    for (int n = 0; n < count; ++n) {
      totals[n] = math::add_weighted(totals[n], next, row[n * Step::weight_n]);
    }
  }
  TENON_UNROLL
  for (int n = 0; n < count; ++n) y[n * Step::y] = totals[n];
}

/// The same for one sample and whole vectors of neighbouring neurons.
template <int count, int depth, class Step, class T>
TENON_INLINE void dense_vectors(T* y, const T* x, const T* weights, const T* bias) {
  using Neurons = math::Pack<T, count>;
  Neurons totals = Step::bias == 0 ? Neurons(*bias) : Neurons::load(bias);
  TENON_KEEP_LOOP
  for (int k = 0; k < depth; ++k) {
    totals =
        math::add_weighted(totals, Neurons::load(weights + k * Step::weight_k), x[k * Step::x]);
  }
  totals.store(y);
}

/// y[n] = bias[n] + the sum over k of x[k] weights[k][n], in one accumulator with k ascending. The
/// bias may be y itself.
template <int neurons, int depth, class Step = Steps<neurons>, class Value, class Weight,
          class Bias>
TENON_CALLABLE void dense(Value* y, const Value* x, const Weight* weights, const Bias* bias) {
  // A long x is taken a part at a time, which then stays in the first-level cache.
  constexpr int part = 64;
  constexpr int block = neurons_at_once<Value>;
  constexpr int width = math::vector_width<Value>;
  if constexpr (vectorises_neurons && std::is_floating_point_v<Value> && neurons >= width &&
                Step::weight_n == 1 && Step::y == 1 && (Step::bias == 0 || Step::bias == 1)) {
    constexpr int count = (neurons < 8 * width ? neurons / width : 8) * width;
    constexpr int whole = neurons / count * count;
    for (int n = 0; n < whole; n += count) {
      dense_vectors<count, depth, Step>(y + n, x, weights + n, bias + n * Step::bias);
    }
    if constexpr (whole < neurons) {
      dense<neurons - whole, depth, Step>(y + whole, x, weights + whole, bias + whole * Step::bias);
    }
  } else if constexpr (2 < math::lane_count<Value> && depth > 3 * part && neurons > block) {
    using Again = Steps<Step::weight_k, Step::weight_n, Step::x, Step::y, Step::y>;
    constexpr int first = (depth - 1) % part + 1;
    dense<neurons, first, Step>(y, x, weights, bias);
    for (int k = first; k < depth; k += part) {
      dense<neurons, part, Again>(y, x + k * Step::x, weights + k * Step::weight_k, y);
    }
  } else {
    constexpr int whole = neurons / block * block;
    if constexpr (whole > 0) {
      TENON_KEEP_LOOP
      for (int n = 0; n < whole; n += block) {
        dense_block<block, depth, Step>(y + n * Step::y, x, weights + n * Step::weight_n,
                                        bias + n * Step::bias);
      }
    }
    if constexpr (whole < neurons) {
      dense_block<neurons - whole, depth, Step>(
          y + whole * Step::y, x, weights + whole * Step::weight_n, bias + whole * Step::bias);
    }
  }
}

}  // namespace tenon::embed
