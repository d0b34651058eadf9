// Highway vectors as a number type for the shared formulas. It is included in each target's
// namespace.

namespace hn = hwy::HWY_NAMESPACE;
using math::FloatLayout;

#define TENON_UNROLL _Pragma("GCC unroll 24")

template <class T>
using Full = hn::ScalableTag<T>;
template <class T>
using Single = hn::CappedTag<T, 1>;
template <class D>
constexpr int lanes_of = static_cast<int>(hn::MaxLanes(D()));
template <class T>
constexpr int lanes = lanes_of<Full<T>>;

constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

/// `count` vectors that go through each operation together. Their chains of dependent
/// instructions then interleave, which a processor cannot arrange by itself for a long formula.
template <class D, int count = 1>
struct Vector {
  using Lane = hn::TFromD<D>;
  static constexpr int size = count * lanes_of<D>;
  hn::Vec<D> parts[count];

  // A defaulted constructor would not be compiled for the target, and NEON's vectors need that.
  TENON_INLINE Vector() {}
  // GCC would copy the whole struct through memory.
  TENON_INLINE Vector(const Vector& other) { *this = other; }
  TENON_INLINE Vector& operator=(const Vector& other) {
    TENON_UNROLL for (int i = 0; i < count; ++i) parts[i] = other.parts[i];
    return *this;
  }
  TENON_INLINE explicit Vector(double value) {
    TENON_UNROLL for (int i = 0; i < count; ++i) parts[i] = hn::Set(D(), static_cast<Lane>(value));
  }

  TENON_INLINE static Vector all(Lane value) {
    Vector result;
    TENON_UNROLL for (int i = 0; i < count; ++i) result.parts[i] = hn::Set(D(), value);
    return result;
  }
  TENON_INLINE static Vector load(const Lane* from) {
    Vector result;
    TENON_UNROLL for (int i = 0; i < count; ++i) result.parts[i] =
        hn::LoadU(D(), from + i * lanes_of<D>);
    return result;
  }
  TENON_INLINE void store(Lane* to) const {
    TENON_UNROLL for (int i = 0; i < count; ++i) hn::StoreU(parts[i], D(), to + i * lanes_of<D>);
  }
};

template <class D, int count>
struct Truths {
  hn::Mask<D> parts[count];

  TENON_INLINE Truths() {}
};

template <class D, int count>
using Arg = const Vector<D, count>&;

#define TENON_LANEWISE(Result, name, parameters, expression)                   \
  template <class D, int count>                                                \
  TENON_INLINE Result<D, count> name parameters {                              \
    Result<D, count> result;                                                   \
    TENON_UNROLL for (int i = 0; i < count; ++i) result.parts[i] = expression; \
    return result;                                                             \
  }
#define TENON_UNARY(name, operation) \
  TENON_LANEWISE(Vector, name, (Arg<D, count> a), operation(a.parts[i]))
#define TENON_BINARY(Result, name, operation)                      \
  TENON_LANEWISE(Result, name, (Arg<D, count> a, Arg<D, count> b), \
                 operation(a.parts[i], b.parts[i]))

// An x86 maximum or minimum gives its second operand if either is NaN, so a NaN in x is kept.
template <class V>
TENON_INLINE V raised(V x, V limit) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128) return hn::Max(limit, x);
  return hn::IfThenElse(hn::Lt(x, limit), limit, x);
}
template <class V>
TENON_INLINE V lowered(V x, V limit) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128) return hn::Min(limit, x);
  return hn::IfThenElse(hn::Lt(limit, x), limit, x);
}

template <class V, class D = hn::DFromV<V>, class Layout = FloatLayout<hn::TFromD<D>>>
TENON_INLINE V exponential_bits(V n) {
  const V biased = hn::Add(n, hn::Set(D(), Layout::integer_shift + Layout::exponent_bias));
  return hn::BitCast(
      D(), hn::ShiftLeft<Layout::fraction_bits>(hn::BitCast(hn::RebindToUnsigned<D>(), biased)));
}
template <class V, class D = hn::DFromV<V>, class Layout = FloatLayout<hn::TFromD<D>>>
TENON_INLINE V exponent_bits(V x) {
  const auto biased =
      hn::ShiftRight<Layout::fraction_bits>(hn::BitCast(hn::RebindToUnsigned<D>(), x));
  return hn::Sub(hn::Or(hn::BitCast(D(), biased), hn::Set(D(), Layout::integer_shift)),
                 hn::Set(D(), Layout::integer_shift + Layout::exponent_bias));
}
template <class V, class D = hn::DFromV<V>, class Layout = FloatLayout<hn::TFromD<D>>>
TENON_INLINE V fraction_bits(V x) {
  const V mask = hn::BitCast(D(), hn::Set(hn::RebindToUnsigned<D>(), Layout::fraction_mask));
  return hn::Or(hn::And(x, mask), hn::Set(D(), 1));
}

TENON_BINARY(Vector, operator+, hn::Add)
TENON_BINARY(Vector, operator-, hn::Sub)
TENON_BINARY(Vector, operator*, hn::Mul)
TENON_BINARY(Vector, operator/, hn::Div)
TENON_BINARY(Vector, at_least, raised)
TENON_BINARY(Vector, at_most, lowered)
TENON_BINARY(Vector, with_sign_of, hn::CopySignToAbs)
TENON_BINARY(Truths, operator==, hn::Eq)
TENON_BINARY(Truths, operator<, hn::Lt)
TENON_BINARY(Truths, operator<=, hn::Le)
TENON_UNARY(operator-, hn::Neg)
TENON_UNARY(absolute, hn::Abs)
TENON_UNARY(power_of_two, exponential_bits)
TENON_UNARY(exponent_of, exponent_bits)
TENON_UNARY(fraction_of, fraction_bits)
TENON_LANEWISE(Vector, mul_add, (Arg<D, count> a, Arg<D, count> b, Arg<D, count> c),
               hn::MulAdd(a.parts[i], b.parts[i], c.parts[i]))
TENON_LANEWISE(Vector, where,
               (const Truths<D, count>& condition, Arg<D, count> yes, Arg<D, count> no),
               hn::IfThenElse(condition.parts[i], yes.parts[i], no.parts[i]))

template <class D, int count>
TENON_INLINE bool holds_everywhere(const Truths<D, count>& condition) {
  auto all = condition.parts[0];
  TENON_UNROLL for (int i = 1; i < count; ++i) all = hn::And(all, condition.parts[i]);
  return hn::AllTrue(D(), all);
}

template <class Function, class D, int count>
TENON_INLINE Vector<D, count> each_lane(Function function, Arg<D, count> x) {
  hn::TFromD<D> values[Vector<D, count>::size];
  x.store(values);
  for (auto& value : values) value = function(value);
  return x.load(values);
}
template <class Function, class D, int count>
TENON_INLINE Vector<D, count> each_lane(Function function, Arg<D, count> x, Arg<D, count> y) {
  hn::TFromD<D> left[Vector<D, count>::size];
  hn::TFromD<D> right[Vector<D, count>::size];
  x.store(left);
  y.store(right);
  for (int i = 0; i < x.size; ++i) left[i] = function(left[i], right[i]);
  return x.load(left);
}
template <class Function, class D, int count>
TENON_INLINE Vector<D, count> each_lane(Function function, Arg<D, count> x, Arg<D, count> y,
                                        Arg<D, count> z) {
  hn::TFromD<D> values[3][Vector<D, count>::size];
  x.store(values[0]);
  y.store(values[1]);
  z.store(values[2]);
  for (int i = 0; i < x.size; ++i)
    values[0][i] = function(values[0][i], values[1][i], values[2][i]);
  return x.load(values[0]);
}

// Highway's portable targets round through a 32-bit integer, and take roots in single precision.
#if HWY_TARGET >= HWY_EMU128
#define TENON_EXACT(name, operation)                                 \
  template <class D, int count>                                      \
  TENON_INLINE Vector<D, count> name(Arg<D, count> x) {              \
    return each_lane([](auto lane) { return math::name(lane); }, x); \
  }
#else
#define TENON_EXACT TENON_UNARY
#endif
TENON_EXACT(square_root, hn::Sqrt)
TENON_EXACT(round_down, hn::Floor)
TENON_EXACT(round_up, hn::Ceil)
TENON_EXACT(round_even, hn::Round)
#undef TENON_EXACT

#include "tenon/embed/elementary.inc"
#include "tenon/embed/formulas.inc"
#include "tenon/embed/transcendental.inc"

/// values[i] = function(values[i], operand(i)), with one choice of the function for them all.
template <class V, int count, class Operand>
TENON_INLINE void adjust_all(V (&values)[count], ir::Function function, const Operand& operand) {
#define TENON_EACH(operation) \
  TENON_UNROLL for (int i = 0; i < count; ++i) values[i] = operation(values[i], operand(i))
  if (function == ir::Function::add) {
    TENON_EACH(add);
  } else if (function == ir::Function::multiply) {
    TENON_EACH(multiply);
  } else if (function == ir::Function::subtract) {
    TENON_EACH(subtract);
  } else {
    TENON_EACH(divide);
  }
#undef TENON_EACH
}

template <class V, int count, class T>
TENON_INLINE void clamp_all(V (&values)[count], const Finish<T>& finish) {
  if (finish.clamp == Finish<T>::Clamp::none) return;
  V low = V::all(finish.low);
  TENON_UNROLL for (int i = 0; i < count; ++i) values[i] = at_least(values[i], low);
  if (finish.clamp == Finish<T>::Clamp::below) return;
  V high = V::all(finish.high);
  TENON_UNROLL for (int i = 0; i < count; ++i) values[i] = at_most(values[i], high);
}

template <ir::Reduction kind, class V>
TENON_INLINE V combined(V a, V b) {
  if constexpr (kind == ir::Reduction::sum) return a + b;
  if constexpr (kind == ir::Reduction::product) return a * b;
  return kind == ir::Reduction::maximum ? maximum(a, b) : minimum(a, b);
}

template <ir::Reduction kind>
constexpr double identity = kind == ir::Reduction::sum       ? 0
                            : kind == ir::Reduction::product ? 1
                            : kind == ir::Reduction::maximum ? -FloatLayout<double>::infinity
                                                             : FloatLayout<double>::infinity;

/// The vectors of a block of memory that is `vectors` wide, numbered row by row.
template <class V, int vectors, class T>
struct VectorsIn {
  Rows<const T> rows;

  TENON_INLINE V operator()(int i) const {
    return V::load(rows[i / vectors] + i % vectors * V::size);
  }
};

template <int vectors, class V, int count, class T>
TENON_INLINE void store_all(const V (&sums)[count], Rows<T> target) {
  TENON_UNROLL for (int i = 0; i < count; ++i) sums[i].store(target[i / vectors] +
                                                             i % vectors * V::size);
}
