// The product of shared weights and one vector, for every number type.
#pragma once

#include "half.hpp"
#include "pack.hpp"
#include "summation.hpp"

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

/// Whether the bias starts the sum, or is added after all the terms.
enum class Addend { first, last };

/// Neurons [0, count) of `dense_terms`, each in an accumulator of its own.
template <Addend place, int count, int depth, class Step, class Value, class Weight, class Bias>
TENON_INLINE void dense_block(Value* y, const Value* x, const Weight* weights, const Bias* bias) {
  Value totals[count];
  TENON_UNROLL
  for (int n = 0; n < count; ++n)
    totals[n] = place == Addend::first ? Value(bias[n * Step::bias]) : Value(0);
  TENON_TERMS_LOOP
  for (int k = 0; k < depth; ++k) {
    const Weight* row = weights + k * Step::weight_k;
    const Value next = math::in_registers(x[k * Step::x]);
    TENON_UNROLL
    for (int n = 0; n < count; ++n) {
      totals[n] = math::add_weighted(totals[n], next, row[n * Step::weight_n]);
    }
  }
  TENON_UNROLL
  for (int n = 0; n < count; ++n)
    y[n * Step::y] = place == Addend::last ? totals[n] + Value(bias[n * Step::bias]) : totals[n];
}

/// The same for one sample and whole vectors of neighbouring neurons.
template <Addend place, int count, int depth, class Step, class T>
TENON_INLINE void dense_vectors(T* y, const T* x, const T* weights, const T* bias) {
  using Neurons = math::Pack<T, count>;
  Neurons totals(T(0));
  if (place == Addend::first) totals = Step::bias == 0 ? Neurons(*bias) : Neurons::load(bias);
  TENON_KEEP_LOOP
  for (int k = 0; k < depth; ++k) {
    totals =
        math::add_weighted(totals, Neurons::load(weights + k * Step::weight_k), x[k * Step::x]);
  }
  if (place == Addend::last)
    totals = totals + (Step::bias == 0 ? Neurons(*bias) : Neurons::load(bias));
  totals.store(y);
}

/// y[n] = the sum of bias[n] and each x[k] weights[k][n], in one accumulator with k ascending. The
/// bias may be y itself.
template <Addend place, int neurons, int depth, class Step, class Value, class Weight, class Bias>
TENON_CALLABLE void dense_terms(Value* y, const Value* x, const Weight* weights, const Bias* bias) {
  constexpr int block = neurons_at_once<Value>;
  constexpr int width = math::vector_width<Value>;
  if constexpr (vectorises_neurons && std::is_floating_point_v<Value> && neurons >= width &&
                Step::weight_n == 1 && Step::y == 1 && (Step::bias == 0 || Step::bias == 1)) {
    constexpr int count = (neurons < 8 * width ? neurons / width : 8) * width;
    constexpr int whole = neurons / count * count;
    for (int n = 0; n < whole; n += count) {
      dense_vectors<place, count, depth, Step>(y + n, x, weights + n, bias + n * Step::bias);
    }
    if constexpr (whole < neurons) {
      dense_terms<place, neurons - whole, depth, Step>(y + whole, x, weights + whole,
                                                       bias + whole * Step::bias);
    }
  } else {
    constexpr int whole = neurons / block * block;
    if constexpr (whole > 0) {
      TENON_KEEP_LOOP
      for (int n = 0; n < whole; n += block) {
        dense_block<place, block, depth, Step>(y + n * Step::y, x, weights + n * Step::weight_n,
                                               bias + n * Step::bias);
      }
    }
    if constexpr (whole < neurons) {
      dense_block<place, neurons - whole, depth, Step>(
          y + whole * Step::y, x, weights + whole * Step::weight_n, bias + whole * Step::bias);
    }
  }
}

/// The steps of a layer whose bias is its own y, which has this step.
template <class Step, int y_step = Step::y>
using OntoItself = Steps<Step::weight_k, Step::weight_n, Step::x, y_step, y_step>;

/// y[n] += x[k] weights[k][n] for each k in turn, which continues a block of terms that has begun.
template <int neurons, int depth, class Step = Steps<neurons>, class Value, class Weight>
TENON_INLINE void continue_dense(Value* y, const Value* x, const Weight* weights) {
  dense_terms<Addend::first, neurons, depth, OntoItself<Step>>(y, x, weights, y);
}

/// y[n] += the sum of each block of the terms x[k] weights[k][n], or of each span if there are
/// several. summation.hpp defines blocks and spans.
template <int neurons, int depth, class Step = Steps<neurons>, class Value, class Weight>
TENON_CALLABLE void add_dense(Value* y, const Value* x, const Weight* weights) {
  constexpr int most_span_neurons = 64;
  constexpr int part = depth > span_terms ? span_terms : block_terms;
  if constexpr (depth <= block_terms) {
    dense_terms<Addend::last, neurons, depth, OntoItself<Step>>(y, x, weights, y);
  } else if constexpr (depth <= span_terms) {
    constexpr int whole = depth / part * part;
    TENON_KEEP_LOOP
    for (int k = 0; k < whole; k += part)
      add_dense<neurons, part, Step>(y, x + k * Step::x, weights + k * Step::weight_k);
    if constexpr (whole < depth) {
      add_dense<neurons, depth - whole, Step>(y, x + whole * Step::x,
                                              weights + whole * Step::weight_k);
    }
  } else if constexpr (neurons > most_span_neurons) {
    constexpr int half = neurons / 2;
    add_dense<half, depth, Step>(y, x, weights);
    add_dense<neurons - half, depth, Step>(y + half * Step::y, x, weights + half * Step::weight_n);
  } else {
    constexpr int last = (depth - 1) % part + 1;
    TENON_KEEP_LOOP
    for (int k = 0; k < depth; k += part, x += part * Step::x) {
      Value span[neurons];
      for (Value& total : span) total = Value(0);
      const Weight* rows = weights + k * Step::weight_k;
      if (k + last < depth) {
        add_dense<neurons, part, OntoItself<Step, 1>>(span, x, rows);
      } else {
        add_dense<neurons, last, OntoItself<Step, 1>>(span, x, rows);
      }
      for (int n = 0; n < neurons; ++n) y[n * Step::y] = span[n] + y[n * Step::y];
    }
  }
}

/// y[n] = the sum over k of x[k] weights[k][n], plus bias[n], in the order of summation.hpp.
template <int neurons, int depth, class Step = Steps<neurons>, class Value, class Weight,
          class Bias>
TENON_CALLABLE void dense(Value* y, const Value* x, const Weight* weights, const Bias* bias) {
  if constexpr (depth <= block_terms) {
    dense_terms<Addend::last, neurons, depth, Step>(y, x, weights, bias);
  } else {
    for (int n = 0; n < neurons; ++n) y[n * Step::y] = Value(0);
    add_dense<neurons, depth, Step>(y, x, weights);
    for (int n = 0; n < neurons; ++n) y[n * Step::y] = y[n * Step::y] + Value(bias[n * Step::bias]);
  }
}

}  // namespace tenon::embed
