// Reductions, and the functions of a whole row: softmax and the normalisations.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/reductions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

using ir::Reduction;

using embed::block_terms;
using embed::span_terms;

template <Reduction kind, class V, class T>
TENON_INLINE void fold_columns(Rows<const T> source, T* target, int64_t rows, int64_t columns) {
  for (int64_t top = 0; top == 0 || top < rows; top += block_terms) {
    const int64_t bottom = std::min(rows, top + block_terms);
    for (int64_t j = 0; j < columns; j += V::size) {
      const V earlier = top == 0 ? V(identity<kind>) : V::load(target + j);
      V total = kind == Reduction::sum ? V(0) : earlier;
      for (int64_t i = top; i < bottom; ++i) total = combined<kind>(total, V::load(source[i] + j));
      (kind == Reduction::sum ? total + earlier : total).store(target + j);
    }
  }
}

template <Reduction kind, class T>
void fold(Rows<const T> source, T* target, int64_t rows, int64_t columns) {
  const int64_t wide = columns - columns % (3 * lanes<T>);
  const int64_t whole = columns - columns % lanes<T>;
  fold_columns<kind, Vector<Full<T>, 3>>(source, target, rows, wide);
  fold_columns<kind, Vector<Full<T>>>(source.from(0, wide), target + wide, rows, whole - wide);
  fold_columns<kind, Vector<Single<T>>>(source.from(0, whole), target + whole, rows,
                                        columns - whole);
}

template <class T>
void sum_spans(Rows<const T> source, T* target, int64_t rows, int64_t columns) {
  fold<Reduction::sum>(source, target, std::min<int64_t>(rows, span_terms), columns);
  constexpr int64_t most_columns = 96;
  for (int64_t top = span_terms; top < rows; top += span_terms) {
    for (int64_t left = 0; left < columns; left += most_columns) {
      T span[most_columns];
      const int64_t count = std::min(most_columns, columns - left);
      fold<Reduction::sum>(source.from(top, left), span, std::min<int64_t>(rows - top, span_terms),
                           count);
      for (int64_t j = 0; j < count; ++j) target[left + j] += span[j];
    }
  }
}

template <class T>
void fold_any(Reduction kind, Rows<const T> source, T* target, int64_t rows, int64_t columns) {
  static constexpr std::array folds{sum_spans<T>, fold<Reduction::product, T>,
                                    fold<Reduction::maximum, T>, fold<Reduction::minimum, T>};
  folds[static_cast<int>(kind)](source, target, rows, columns);
}

template <class T>
using Numbers = Vector<Full<T>>;
template <class T>
using Number = Vector<Single<T>>;

template <Reduction kind, class T>
TENON_INLINE Number<T> across_lanes(const Numbers<T>& x) {
  if constexpr (kind == Reduction::sum)
    return Number<T>::all(hn::GetLane(hn::SumOfLanes(Full<T>(), x.parts[0])));
  T values[Numbers<T>::size];
  x.store(values);
  Number<T> total(identity<kind>);
  for (const T value : values) total = combined<kind>(total, Number<T>::all(value));
  return total;
}

/// The reduction of `term(x[i])`, in an order that only `count` decides.
template <Reduction kind, class T, class Term>
TENON_INLINE T reduce_terms(const T* x, int64_t count, Term term) {
  using Wide = Vector<Full<T>, 4>;
  Number<T> total(identity<kind>);
  int64_t i = 0;
  while (i + Numbers<T>::size <= count) {
    const int64_t end = std::min(count, i + block_terms * Wide::size);
    Wide wide(identity<kind>);
    for (; i + Wide::size <= end; i += Wide::size)
      wide = combined<kind>(wide, term(Wide::load(x + i)));
    T parts[Wide::size];
    wide.store(parts);
    Numbers<T> narrow = Numbers<T>::load(parts);
    for (int j = Numbers<T>::size; j < Wide::size; j += Numbers<T>::size)
      narrow = combined<kind>(narrow, Numbers<T>::load(parts + j));
    for (; i + Numbers<T>::size <= end; i += Numbers<T>::size)
      narrow = combined<kind>(narrow, term(Numbers<T>::load(x + i)));
    total = combined<kind>(total, across_lanes<kind, T>(narrow));
  }
  for (; i < count; ++i) total = combined<kind>(total, term(Number<T>::load(x + i)));
  return hn::GetLane(total.parts[0]);
}

struct Itself {
  template <class V>
  TENON_INLINE V operator()(V x) const {
    return x;
  }
};

template <class T>
struct SquaredDistance {
  T centre;
  template <class V>
  TENON_INLINE V operator()(V x) const {
    return (x - V::all(centre)) * (x - V::all(centre));
  }
};

template <Reduction kind, class T>
T reduce(const T* x, int64_t count) {
  return reduce_terms<kind>(x, count, Itself());
}

template <class T>
T reduce_any(Reduction kind, const T* x, int64_t count) {
  static constexpr std::array reductions{reduce<Reduction::sum, T>, reduce<Reduction::product, T>,
                                         reduce<Reduction::maximum, T>,
                                         reduce<Reduction::minimum, T>};
  return reductions[static_cast<int>(kind)](x, count);
}

/// Calls `body(V(0), i)` with the widest vector type V that fits at each position.
template <class T, class Body>
TENON_INLINE void sweep(int64_t count, Body body) {
  using Wide = Vector<Full<T>, 3>;
  int64_t i = 0;
  for (; i + Wide::size <= count; i += Wide::size) body(Wide(0), i);
  for (; i + Numbers<T>::size <= count; i += Numbers<T>::size) body(Numbers<T>(0), i);
  for (; i < count; ++i) body(Number<T>(0), i);
}

template <class T>
void scale_into(T weight, const T* x, T* y, int64_t count, bool accumulates) {
  sweep<T>(count, [=]<class V>(V, int64_t i) HWY_ATTR {
    if (accumulates) return mul_add(V::load(x + i), V::all(weight), V::load(y + i)).store(y + i);
    (V::load(x + i) * V::all(weight)).store(y + i);
  });
}

/// exp(x) for x <= 0. `exp_flushed` is quicker but gives 0 for a subnormal result, so `exp` runs
/// only for the few vectors that have one. Attention's masked scores thus avoid `exp`, whose
/// underflow stalls some processors.
template <class D, int count>
TENON_INLINE Vector<D, count> exp_nonpositive(Arg<D, count> x) {
  using V = Vector<D, count>;
  constexpr bool is_single = FloatLayout<V>::is_single;
  const Truths<D, count> is_subnormal =
      absolute(x + V(is_single ? 95.5 : 727)) < V(is_single ? 9 : 20);
  auto any = is_subnormal.parts[0];
  TENON_UNROLL for (int i = 1; i < count; ++i) any = hn::Or(any, is_subnormal.parts[i]);
  return HWY_LIKELY(hn::AllFalse(D(), any)) ? exp_flushed(x)
                                            : where(is_subnormal, exp(x), exp_flushed(x));
}

/// Rows up to this length are transposed, so that each lane works on one row.
constexpr int64_t longest_short_row = 24;

template <class T>
void softmax_short(Rows<const T> x, Rows<T> y, int64_t rows, int64_t columns) {
  alignas(64) T turned[longest_short_row][Numbers<T>::size] = {};
  for (int64_t top = 0; top < rows; top += Numbers<T>::size) {
    const int64_t count = std::min<int64_t>(Numbers<T>::size, rows - top);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < columns; ++j) turned[j][i] = x[top + i][j];
    }
    Numbers<T> largest = Numbers<T>::load(turned[0]);
    for (int64_t j = 1; j < columns; ++j) largest = at_least(largest, Numbers<T>::load(turned[j]));
    Numbers<T> total(0);
    for (int64_t j = 0; j < columns; ++j) {
      const Numbers<T> power = exp_nonpositive(Numbers<T>::load(turned[j]) - largest);
      power.store(turned[j]);
      total = total + power;
    }
    for (int64_t j = 0; j < columns; ++j) (Numbers<T>::load(turned[j]) / total).store(turned[j]);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < columns; ++j) y[top + i][j] = turned[j][i];
    }
  }
}

/// `count` is at least the vector length. A NaN may be missed here, but still reaches the softmax
/// through exp.
template <class T>
T largest_of(const T* x, int64_t count) {
  Numbers<T> largest = Numbers<T>::load(x + count - Numbers<T>::size);
  for (int64_t i = 0; i + Numbers<T>::size < count; i += Numbers<T>::size)
    largest = at_least(largest, Numbers<T>::load(x + i));
  return hn::GetLane(hn::MaxOfLanes(Full<T>(), largest.parts[0]));
}

// Each stage goes over several rows, so that one row's wait for a total overlaps the next's work.
template <class T>
void softmax(Rows<const T> x, Rows<T> y, int64_t rows, int64_t columns) {
  if (columns <= longest_short_row) return softmax_short<T>(x, y, rows, columns);
  constexpr int64_t most_rows = 8;
  const int64_t step = columns <= 512 ? most_rows : 1;
  for (int64_t top = 0; top < rows; top += step) {
    const int64_t count = std::min(step, rows - top);
    T numbers[most_rows];
    for (int64_t row = 0; row < count; ++row) numbers[row] = largest_of(x[top + row], columns);
    for (int64_t row = 0; row < count; ++row) {
      sweep<T>(columns, [in = x[top + row], out = y[top + row], largest = numbers[row]]<class V>(
                            V, int64_t i) HWY_ATTR {
        exp_nonpositive(V::load(in + i) - V::all(largest)).store(out + i);
      });
    }
    for (int64_t row = 0; row < count; ++row)
      numbers[row] = 1 / reduce<Reduction::sum>(y[top + row], columns);
    for (int64_t row = 0; row < count; ++row)
      scale_into(numbers[row], y[top + row], y[top + row], columns, false);
  }
}

template <class T>
SoftmaxPart<T> softmax_part(T* x, int64_t count, T scale) {
  using V = Numbers<T>;
  const Full<T> d;
  const V hidden(-FloatLayout<double>::infinity);
  V largest = hidden;
  for (int64_t i = 0; i < count; i += V::size) {
    V scaled = V::load(x + i) * V::all(scale);
    if (i + V::size > count)
      scaled.parts[0] = hn::IfThenElse(hn::FirstN(d, count - i), scaled.parts[0], hidden.parts[0]);
    scaled.store(x + i);
    largest = at_least(largest, scaled);
  }
  const T top = hn::GetLane(hn::MaxOfLanes(d, largest.parts[0]));
  const V shift = V::all(top == -FloatLayout<T>::infinity ? 0 : top);
  V totals(0);
  for (int64_t i = 0; i < count; i += V::size) {
    const V power = exp_nonpositive(V::load(x + i) - shift);
    power.store(x + i);
    totals = totals + power;
  }
  const T total = hn::GetLane(hn::SumOfLanes(d, totals.parts[0]));
  const V factor = V::all(total == 0 ? 0 : 1 / total);
  for (int64_t i = 0; i < count; i += V::size) (V::load(x + i) * factor).store(x + i);
  return {top, total};
}

template <class T>
void layer_norm(const T* x, T* y, int64_t count, const T* scale, const T* bias, T epsilon,
                bool centred) {
  const auto length = static_cast<T>(count);
  const T centre = centred ? reduce<Reduction::sum>(x, count) / length : 0;
  const T variance = reduce_terms<Reduction::sum>(x, count, SquaredDistance<T>{centre}) / length;
  const T spread = std::sqrt(variance + epsilon);
  sweep<T>(count, [=]<class V>(V, int64_t i) HWY_ATTR {
    const V unit = (V::load(x + i) - V::all(centre)) / V::all(spread);
    (unit * V::load(scale + i) + V::load(bias + i)).store(y + i);
  });
}

template <class T>
void install(DenseRoutines<T>& routines) {
  routines.fold = fold_any<T>;
  if constexpr (!has_graph_kernels) return;
  routines.reduce = reduce_any<T>;
  routines.softmax = softmax<T>;
  routines.softmax_part = softmax_part<T>;
  routines.layer_norm = layer_norm<T>;
  routines.scale_into = scale_into<T>;
}

}  // namespace

void install_reductions(Isa& isa) {
  install(isa.f32);
  if constexpr (has_float64_kernels) install(isa.f64);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_reductions)
#endif
