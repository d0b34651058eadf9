// Tangents and adjoints through the gates of recurrent layers, in one pass. ir/recurrent_sweep.cpp
// has the same formulas as nodes.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/cell_slopes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

template <class V>
struct Gate {
  V value;
  V slope;
};

/// Both come from one exponential, and keep their digits far from 0.
template <class V>
TENON_INLINE Gate<V> sigmoid_gate(const V& x) {
  const V e = exp_flushed(-absolute(x));
  const V larger = V(1) / (V(1) + e);
  const V smaller = e * larger;
  return {where(x < V(0), smaller, larger), smaller * larger};
}

/// Likewise. With e = exp(-2 |x|), they are (1 - e) / (1 + e) and 4 e / (1 + e)^2.
template <class V>
TENON_INLINE Gate<V> tanh_gate(const V& x) {
  const V lowest(FloatLayout<V>::is_single ? -88 : -709);
  const auto parts = reduce_exponential(at_least(V(-2) * absolute(x), lowest));
  const V scale = power_of_two(parts.n);
  const V e = mul_add(parts.r * parts.slope, scale, scale);
  const V e_minus_1 = mul_add(parts.r * parts.slope, scale, scale - V(1));
  const V inverse = V(1) / (V(1) + e);
  return {with_sign_of(absolute(e_minus_1) * inverse, x), V(4) * e * inverse * inverse};
}

/// One vector of one sample's units, in each block of a row.
template <class V, class T>
struct Units {
  int64_t row;
  int64_t unit;
  int64_t hidden;

  TENON_INLINE V load(Rows<const T> x, int block = 0) const {
    return V::load(x[row] + block * hidden + unit);
  }
  TENON_INLINE void store(const V& value, Rows<T> x, int block = 0) const {
    value.store(x[row] + block * hidden + unit);
  }
};

/// As ir/recurrent_sweep.cpp defines them. The compiler drops those that a caller does not read.
template <class V>
struct StepSlopes {
  V gates[4];
  V kept;
  V inner;

  TENON_INLINE StepSlopes() {}

  template <auto kind, class T>
  TENON_INLINE void find(const CellCall<T>& step, const Units<V, T>& at) {
    using Kind = typename CellCall<T>::Kind;
    if constexpr (kind == Kind::rnn) {
      gates[0] = tanh_slope(at.load(step.sums));
    } else if constexpr (kind == Kind::lstm) {
      const V before = at.load(step.state, 1);
      const Gate<V> input = sigmoid_gate(at.load(step.sums, 0));
      const Gate<V> output = sigmoid_gate(at.load(step.sums, 1));
      const Gate<V> forget = sigmoid_gate(at.load(step.sums, 2));
      const Gate<V> candidate = tanh_gate(at.load(step.sums, 3));
      const Gate<V> squashed = tanh_gate(forget.value * before + input.value * candidate.value);
      gates[0] = chain(input.slope, candidate.value);
      gates[1] = chain(output.slope, squashed.value);
      gates[2] = chain(forget.slope, before);
      gates[3] = chain(candidate.slope, input.value);
      kept = forget.value;
      inner = chain(squashed.slope, output.value);
    } else {
      constexpr bool resets_after = kind == Kind::gru_reset_after;
      const V before = at.load(step.state);
      V sums[3];
      TENON_UNROLL for (int i = 0; i < 3; ++i) sums[i] = at.load(step.sums, i);
      const Gate<V> update =
          sigmoid_gate(resets_after ? sums[0] + at.load(step.projected, 0) : sums[0]);
      const Gate<V> reset =
          sigmoid_gate(resets_after ? sums[1] + at.load(step.projected, 1) : sums[1]);
      const Gate<V> candidate =
          tanh_gate(resets_after ? at.load(step.projected, 2) + reset.value * sums[2] : sums[2]);
      gates[0] = chain(update.slope, before - candidate.value);
      gates[1] = chain(reset.slope, resets_after ? sums[2] : before);
      gates[2] = chain(candidate.slope, V(1) - update.value);
      kept = update.value;
      inner = reset.value;
    }
  }
};

template <auto kind, class V, class T>
TENON_INLINE void pass_tangent(const SweepCall<T>& call, const Units<V, T>& at,
                               const StepSlopes<V>& slopes) {
  using Kind = typename CellCall<T>::Kind;
  const V first = chain(at.load(call.sums, 0), slopes.gates[0]);
  if constexpr (kind == Kind::rnn) {
    at.store(first, call.next);
  } else if constexpr (kind == Kind::lstm) {
    const V cell = first + chain(at.load(call.sums, 2), slopes.gates[2]) +
                   chain(at.load(call.sums, 3), slopes.gates[3]) +
                   chain(at.load(call.state, 1), slopes.kept);
    at.store(chain(at.load(call.sums, 1), slopes.gates[1]) + chain(cell, slopes.inner), call.next);
    at.store(cell, call.next, 1);
  } else if constexpr (kind == Kind::gru_gates) {
    at.store(
        chain(at.load(call.sums, 1), slopes.gates[1]) + chain(at.load(call.state), slopes.inner),
        call.reset);
  } else {
    V update = at.load(call.sums, 0);
    V candidate = at.load(call.sums, 2);
    if constexpr (kind == Kind::gru_reset_after) {
      update = update + at.load(call.projected, 0);
      const V reset = at.load(call.sums, 1) + at.load(call.projected, 1);
      candidate = chain(reset, slopes.gates[1]) + chain(candidate, slopes.inner) +
                  at.load(call.projected, 2);
    }
    at.store(chain(update, slopes.gates[0]) + chain(candidate, slopes.gates[2]) +
                 chain(at.load(call.state), slopes.kept),
             call.next);
  }
}

/// The state's adjoint gets only the part that passes no product.
template <auto kind, class V, class T>
TENON_INLINE void pass_adjoint(const SweepCall<T>& call, const Units<V, T>& at,
                               const StepSlopes<V>& slopes) {
  using Kind = typename CellCall<T>::Kind;
  const V next = at.load(call.later) + at.load(call.next);
  if constexpr (kind == Kind::rnn) {
    at.store(chain(next, slopes.gates[0]), call.sums);
  } else if constexpr (kind == Kind::lstm) {
    const V cell = at.load(call.later, 1) + at.load(call.next, 1) + chain(next, slopes.inner);
    TENON_UNROLL for (int i = 0; i < 4; ++i)
        at.store(chain(i == 1 ? next : cell, slopes.gates[i]), call.sums, i);
    at.store(chain(cell, slopes.kept), call.state, 1);
  } else if constexpr (kind == Kind::gru_gates) {
    const V reset = at.load(call.reset);
    at.store(chain(reset, slopes.gates[1]), call.sums, 1);
    at.store(chain(next, slopes.kept) + chain(reset, slopes.inner), call.state);
  } else {
    const V update = chain(next, slopes.gates[0]);
    const V candidate = chain(next, slopes.gates[2]);
    at.store(update, call.projected, 0);
    at.store(candidate, call.projected, 2);
    if constexpr (kind == Kind::gru_reset_after) {
      const V reset = chain(candidate, slopes.gates[1]);
      at.store(reset, call.projected, 1);
      at.store(update, call.sums, 0);
      at.store(reset, call.sums, 1);
      at.store(chain(candidate, slopes.inner), call.sums, 2);
      at.store(chain(next, slopes.kept), call.state);
    }
  }
}

template <bool is_backwards, auto kind, class V, class T>
void pass_rows(const SweepCall<T>& given) {
  const SweepCall<T> call = given;  // The compiler would have to reread `given` after each store.
  const int64_t hidden = call.step.hidden;
  for (int64_t row = 0; row < call.step.rows; ++row) {
    for (int64_t unit = 0; unit < hidden; unit = next_block(unit, V::size, hidden)) {
      const Units<V, T> at{row, unit, hidden};
      StepSlopes<V> slopes;
      slopes.template find<kind>(call.step, at);
      if constexpr (is_backwards) {
        pass_adjoint<kind>(call, at, slopes);
      } else {
        pass_tangent<kind>(call, at, slopes);
      }
    }
  }
}

template <bool is_backwards, auto kind, class T>
void pass(const SweepCall<T>& call) {
  const int64_t hidden = call.step.hidden;
  if (hidden % (2 * lanes<T>) == 0) return pass_rows<is_backwards, kind, Vector<Full<T>, 2>>(call);
  if (hidden >= lanes<T>) return pass_rows<is_backwards, kind, Vector<Full<T>>>(call);
  if (hidden >= 4) return pass_rows<is_backwards, kind, Vector<hn::CappedTag<T, 4>>>(call);
  pass_rows<is_backwards, kind, Vector<Single<T>>>(call);
}

template <bool is_backwards, class T>
void pass_cell(const SweepCall<T>& call) {
  using Kind = typename CellCall<T>::Kind;
  static constexpr std::array kinds{
      pass<is_backwards, Kind::rnn, T>, pass<is_backwards, Kind::gru_gates, T>,
      pass<is_backwards, Kind::gru_candidate, T>, pass<is_backwards, Kind::gru_reset_after, T>,
      pass<is_backwards, Kind::lstm, T>};
  kinds[static_cast<int>(call.step.kind)](call);
}

template <class T>
void install(DenseRoutines<T>& routines) {
  routines.cell_tangent = pass_cell<false, T>;
  routines.cell_adjoint = pass_cell<true, T>;
}

}  // namespace

void install_cell_slopes(Isa& isa) {
  install(isa.f32);
  install(isa.f64);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_cell_slopes)
#endif
