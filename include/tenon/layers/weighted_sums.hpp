// The product of features and a matrix.
#pragma once

#include "tenon/embed/dense.hpp"
#include "tenon/layers/features.hpp"

namespace tenon::layers::internal {

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define TENON_UNROLL_FULLY _Pragma("unroll")
inline constexpr bool compiles_for_device = true;
#else
#define TENON_UNROLL_FULLY
inline constexpr bool compiles_for_device = false;
#endif

/// How many neurons are summed at once, each in registers of its own. On an H200, 32 floats were up
/// to 60% slower than 16. A pack is three vectors, and AVX-512 has twice the registers of AVX2.
template <class Value>
inline constexpr int neurons_at_once =
    compiles_for_device ? 64 / sizeof(Value)
                        : (math::lane_count<Value> == 1 || TENON_VECTOR_BYTES == 64 ? 8 : 4);

/// Neighbouring weights that a GPU reads with one instruction.
template <class Weight, int count>
struct alignas(count * sizeof(Weight)) WeightGroup {
  Weight weights[count];
};

TENON_INLINE bool is_aligned(const void* weights) {
  return reinterpret_cast<std::uintptr_t>(weights) % 16 == 0;
}

/// totals[n] = the sum of x[k] weights[k * pitch + n], with k ascending through [first, end).
template <int count, int group, class X, class Weight, class Value = typename X::Value>
TENON_INLINE void sum_terms(Value* totals, const X& x, const Weight* weights, int pitch, int first,
                            int end) {
  using Lane = typename math::LaneOf<Value>::type;
  Value sums[count];
  TENON_UNROLL
  for (int n = 0; n < count; ++n) sums[n] = Value(0);
  weights += static_cast<std::ptrdiff_t>(first) * pitch;
  for (int k = first; k < end; ++k, weights += pitch) {
    const Value next = math::in_registers(x[k]);
    if constexpr (group == 1) {
      TENON_UNROLL
      for (int n = 0; n < count; ++n) {
        sums[n] = math::add_weighted(sums[n], next, convert<Lane>(weights[n]));
      }
    } else {
      TENON_UNROLL
      for (int n = 0; n < count; n += group) {
        const auto loaded = *reinterpret_cast<const WeightGroup<Weight, group>*>(weights + n);
        TENON_UNROLL
        for (int i = 0; i < group; ++i) {
          sums[n + i] = math::add_weighted(sums[n + i], next, convert<Lane>(loaded.weights[i]));
        }
      }
    }
  }
  TENON_UNROLL
  for (int n = 0; n < count; ++n) totals[n] = sums[n];
}

/// The same over a long x, in the order of tenon/embed/summation.hpp.
template <int count, int group, class X, class Weight, class Value = typename X::Value>
TENON_CALLABLE void sum_spans(Value* totals, const X& x, const Weight* weights, int pitch) {
  Value span[count];
  for (int n = 0; n < count; ++n) totals[n] = span[n] = Value(0);
  for (int first = 0; first < x.size; first += embed::block_terms) {
    const int end = x.size - first < embed::block_terms ? x.size : first + embed::block_terms;
    Value block[count];
    sum_terms<count, group>(block, x, weights, pitch, first, end);
    TENON_UNROLL_FULLY
    for (int n = 0; n < count; ++n) span[n] = block[n] + span[n];
    if (end < x.size && end % embed::span_terms != 0) continue;
    TENON_UNROLL_FULLY
    for (int n = 0; n < count; ++n) {
      totals[n] = span[n] + totals[n];
      span[n] = Value(0);
    }
  }
}

/// The same over all of x.
template <int count, int group, class X, class Weight, class Value = typename X::Value>
TENON_CALLABLE void sum_block(Value* totals, const X& x, const Weight* weights, int pitch) {
  if (x.size > embed::block_terms) return sum_spans<count, group>(totals, x, weights, pitch);
  sum_terms<count, group>(totals, x, weights, pitch, 0, x.size);
}

/// Takes neurons [first, end) in blocks of `count`, and what is left in blocks of half as many.
template <int count, class X, class Weight, class Finish>
TENON_INLINE void sum_blocks(const X& x, const Weight* weights, int pitch, int first, int end,
                             const Finish& finish) {
  constexpr int widest = 16 / sizeof(Weight);
  constexpr int group = !compiles_for_device ? 1 : count < widest ? count : widest;
  const bool reads_groups = group > 1 && pitch % group == 0 && is_aligned(weights);
  for (; first + count <= end; first += count) {
    typename X::Value totals[count];
    if (reads_groups) {
      sum_block<count, group>(totals, x, weights + first, pitch);
    } else {
      sum_block<count, 1>(totals, x, weights + first, pitch);
    }
    TENON_UNROLL_FULLY
    for (int n = 0; n < count; ++n) finish(first + n, totals[n]);
  }
  if constexpr (count > 1) sum_blocks<count / 2>(x, weights, pitch, first, end, finish);
}

/// Calls `finish(n, the sum over k of x[k] weights(k, n))` for each n that `y` has.
template <class X, class Y, class Matrix, class Finish>
TENON_INLINE void weighted_sums(const X& x, const Y& y, const Matrix& weights,
                                const Finish& finish) {
  sum_blocks<neurons_at_once<typename X::Value>>(
      x, weights.data(), static_cast<int>(weights.stride(0)), 0, y.size, finish);
}

/// With sizes that are known at compile time, it is the product that generated models use.
template <class From, int depth, class To, int neurons, class Matrix, class Finish,
          class T = typename Matrix::value_type,
          class = std::enable_if_t<std::is_same_v<T, Number<From>>>>
TENON_INLINE void weighted_sums(const FixedFeatures<From, depth>& x,
                                const FixedFeatures<To, neurons>& /*y*/, const Matrix& weights,
                                const Finish& finish) {
  if (weights.stride(0) != neurons) Kokkos::abort("tenon: a layer's weights have gaps");
  using Steps = embed::Steps<neurons, 1, 1, 1, 0>;
  const T zero = 0;
  T inputs[depth];
  T sums[neurons];
  for (int k = 0; k < depth; ++k) inputs[k] = x[k];
  if (compiles_for_device && is_aligned(weights.data())) {
    const auto* aligned = static_cast<const T*>(__builtin_assume_aligned(weights.data(), 16));
    embed::dense<neurons, depth, Steps>(sums, inputs, aligned, &zero);
  } else {
    embed::dense<neurons, depth, Steps>(sums, inputs, weights.data(), &zero);
  }
  for (int n = 0; n < neurons; ++n) finish(n, sums[n]);
}

#undef TENON_UNROLL_FULLY

}  // namespace tenon::layers::internal
