// The gates of recurrent layers, from their sums to the next state in one pass.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/cells.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

/// One vector of one sample's state, from unit `unit` on.
template <auto kind, class V, class T>
TENON_INLINE void advance_units(const CellCall<T>& call, int64_t row, int64_t unit) {
  using Kind = typename CellCall<T>::Kind;
  const int64_t hidden = call.hidden;
  const T* sums = call.sums[row] + unit;
  const T* state = call.state[row] + unit;
  T* next = call.next[row] + unit;
  if constexpr (kind == Kind::rnn) {
    tanh(V::load(sums)).store(next);
  } else if constexpr (kind == Kind::gru_gates) {
    (sigmoid(V::load(sums + hidden)) * V::load(state)).store(next);
  } else if constexpr (kind == Kind::lstm) {
    const V kept = sigmoid(V::load(sums + 2 * hidden)) * V::load(state + hidden);
    const V cell = kept + sigmoid(V::load(sums)) * tanh(V::load(sums + 3 * hidden));
    cell.store(next + hidden);
    (sigmoid(V::load(sums + hidden)) * tanh(cell)).store(next);
  } else {
    V update = V::load(sums);
    V candidate = V::load(sums + 2 * hidden);
    if constexpr (kind == Kind::gru_reset_after) {
      const T* given = call.projected[row] + unit;
      update = update + V::load(given);
      const V reset = sigmoid(V::load(sums + hidden) + V::load(given + hidden));
      candidate = V::load(given + 2 * hidden) + reset * candidate;
    }
    update = sigmoid(update);
    ((V(1) - update) * tanh(candidate) + update * V::load(state)).store(next);
  }
}

template <auto kind, class V, class T>
void advance_rows(const CellCall<T>& given) {
  const CellCall<T> call =
      given;  // A copy, since the compiler must reread `given` after each store.
  for (int64_t row = 0; row < call.rows; ++row) {
    for (int64_t unit = 0; unit < call.hidden; unit = next_block(unit, V::size, call.hidden))
      advance_units<kind, V>(call, row, unit);
  }
}

template <auto kind, class T>
void advance(const CellCall<T>& call) {
  if (call.hidden % (2 * lanes<T>) == 0) return advance_rows<kind, Vector<Full<T>, 2>>(call);
  if (call.hidden >= lanes<T>) return advance_rows<kind, Vector<Full<T>>>(call);
  if (call.hidden >= 4) return advance_rows<kind, Vector<hn::CappedTag<T, 4>>>(call);
  advance_rows<kind, Vector<Single<T>>>(call);
}

template <class T>
void cell(const CellCall<T>& call) {
  using Kind = typename CellCall<T>::Kind;
  static constexpr std::array kinds{advance<Kind::rnn, T>, advance<Kind::gru_gates, T>,
                                    advance<Kind::gru_candidate, T>,
                                    advance<Kind::gru_reset_after, T>, advance<Kind::lstm, T>};
  kinds[static_cast<int>(call.kind)](call);
}

}  // namespace

void install_cells(Isa& isa) {
  isa.f32.cell = cell<float>;
  isa.f64.cell = cell<double>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_cells)
#endif
