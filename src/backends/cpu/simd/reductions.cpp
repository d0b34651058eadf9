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
using Floats = Vector<Full<float>>;
using Float = Vector<Single<float>>;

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

template <Reduction kind>
TENON_INLINE Float across_lanes(const Floats& x) {
  if constexpr (kind == Reduction::sum)
    return Float::all(hn::GetLane(hn::SumOfLanes(Full<float>(), x.parts[0])));
  float values[Floats::size];
  x.store(values);
  Float total(identity<kind>);
  for (const float value : values) total = combined<kind>(total, Float::all(value));
  return total;
}

/// The reduction of `term(x[i])`, in an order that only `count` decides.
template <Reduction kind, class Term>
TENON_INLINE float reduce_terms(const float* x, int64_t count, Term term) {
  using Wide = Vector<Full<float>, 4>;
  Float total(identity<kind>);
  int64_t i = 0;
  while (i + Floats::size <= count) {
    const int64_t end = std::min(count, i + block_terms * Wide::size);
    Wide wide(identity<kind>);
    for (; i + Wide::size <= end; i += Wide::size)
      wide = combined<kind>(wide, term(Wide::load(x + i)));
    float parts[Wide::size];
    wide.store(parts);
    Floats narrow = Floats::load(parts);
    for (int j = Floats::size; j < Wide::size; j += Floats::size)
      narrow = combined<kind>(narrow, Floats::load(parts + j));
    for (; i + Floats::size <= end; i += Floats::size)
      narrow = combined<kind>(narrow, term(Floats::load(x + i)));
    total = combined<kind>(total, across_lanes<kind>(narrow));
  }
  for (; i < count; ++i) total = combined<kind>(total, term(Float::load(x + i)));
  return hn::GetLane(total.parts[0]);
}

struct Itself {
  template <class V>
  TENON_INLINE V operator()(V x) const {
    return x;
  }
};

struct SquaredDistance {
  float centre;
  template <class V>
  TENON_INLINE V operator()(V x) const {
    return (x - V::all(centre)) * (x - V::all(centre));
  }
};

template <Reduction kind>
float reduce(const float* x, int64_t count) {
  return reduce_terms<kind>(x, count, Itself());
}

float reduce_any(Reduction kind, const float* x, int64_t count) {
  static constexpr std::array reductions{reduce<Reduction::sum>, reduce<Reduction::product>,
                                         reduce<Reduction::maximum>, reduce<Reduction::minimum>};
  return reductions[static_cast<int>(kind)](x, count);
}

/// Calls `body(V(0), i)` with the widest vector type V that fits at each position.
template <class Body>
TENON_INLINE void sweep(int64_t count, Body body) {
  using Wide = Vector<Full<float>, 3>;
  int64_t i = 0;
  for (; i + Wide::size <= count; i += Wide::size) body(Wide(0), i);
  for (; i + Floats::size <= count; i += Floats::size) body(Floats(0), i);
  for (; i < count; ++i) body(Float(0), i);
}

void scale_into(float weight, const float* x, float* y, int64_t count, bool accumulates) {
  sweep(count, [=]<class V>(V, int64_t i) HWY_ATTR {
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
  const Truths<D, count> is_subnormal = absolute(x + V(95.5)) < V(9);
  auto any = is_subnormal.parts[0];
  TENON_UNROLL for (int i = 1; i < count; ++i) any = hn::Or(any, is_subnormal.parts[i]);
  return HWY_LIKELY(hn::AllFalse(D(), any)) ? exp_flushed(x)
                                            : where(is_subnormal, exp(x), exp_flushed(x));
}

/// Rows up to this length are transposed, so that each lane works on one row.
constexpr int64_t longest_short_row = 24;

void softmax_short(Rows<const float> x, Rows<float> y, int64_t rows, int64_t columns) {
  alignas(64) float turned[longest_short_row][Floats::size] = {};
  for (int64_t top = 0; top < rows; top += Floats::size) {
    const int64_t count = std::min<int64_t>(Floats::size, rows - top);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < columns; ++j) turned[j][i] = x[top + i][j];
    }
    Floats largest = Floats::load(turned[0]);
    for (int64_t j = 1; j < columns; ++j) largest = at_least(largest, Floats::load(turned[j]));
    Floats total(0);
    for (int64_t j = 0; j < columns; ++j) {
      const Floats power = exp_nonpositive(Floats::load(turned[j]) - largest);
      power.store(turned[j]);
      total = total + power;
    }
    for (int64_t j = 0; j < columns; ++j) (Floats::load(turned[j]) / total).store(turned[j]);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < columns; ++j) y[top + i][j] = turned[j][i];
    }
  }
}

/// `count` is at least the vector length. A NaN may be missed here, but still reaches the softmax
/// through exp.
float largest_of(const float* x, int64_t count) {
  Floats largest = Floats::load(x + count - Floats::size);
  for (int64_t i = 0; i + Floats::size < count; i += Floats::size)
    largest = at_least(largest, Floats::load(x + i));
  return hn::GetLane(hn::MaxOfLanes(Full<float>(), largest.parts[0]));
}

// Each stage goes over several rows, so that one row's wait for a total overlaps the next's work.
void softmax(Rows<const float> x, Rows<float> y, int64_t rows, int64_t columns) {
  if (columns <= longest_short_row) return softmax_short(x, y, rows, columns);
  constexpr int64_t most_rows = 8;
  const int64_t step = columns <= 512 ? most_rows : 1;
  for (int64_t top = 0; top < rows; top += step) {
    const int64_t count = std::min(step, rows - top);
    float numbers[most_rows];
    for (int64_t row = 0; row < count; ++row) numbers[row] = largest_of(x[top + row], columns);
    for (int64_t row = 0; row < count; ++row) {
      sweep(columns,
            [in = x[top + row], out = y[top + row], largest = numbers[row]]<class V>(V, int64_t i)
                HWY_ATTR { exp_nonpositive(V::load(in + i) - V::all(largest)).store(out + i); });
    }
    for (int64_t row = 0; row < count; ++row)
      numbers[row] = 1 / reduce<Reduction::sum>(y[top + row], columns);
    for (int64_t row = 0; row < count; ++row)
      scale_into(numbers[row], y[top + row], y[top + row], columns, false);
  }
}

void layer_norm(const float* x, float* y, int64_t count, const float* scale, const float* bias,
                float epsilon, bool centred) {
  const auto length = static_cast<float>(count);
  const float centre = centred ? reduce<Reduction::sum>(x, count) / length : 0;
  const float variance = reduce_terms<Reduction::sum>(x, count, SquaredDistance{centre}) / length;
  const float spread = std::sqrt(variance + epsilon);
  sweep(count, [=]<class V>(V, int64_t i) HWY_ATTR {
    const V unit = (V::load(x + i) - V::all(centre)) / V::all(spread);
    (unit * V::load(scale + i) + V::load(bias + i)).store(y + i);
  });
}

}  // namespace

void install_reductions(Isa& isa) {
  isa.f32.fold = fold_any<float>;
  isa.f64.fold = fold_any<double>;
  isa.graph.reduce = reduce_any;
  isa.graph.softmax = softmax;
  isa.graph.layer_norm = layer_norm;
  isa.graph.scale_into = scale_into;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_reductions)
#endif
