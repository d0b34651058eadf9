// A number with its derivatives in a few directions: forward-mode differentiation. A formula that
// is made of the functions here, or of arithmetic and `where`, needs no rule of its own.
#pragma once

#include "number.hpp"

namespace tenon::math {

template <class T, int directions>
struct Dual {
  using Lane = T;

  T value;
  T derivatives[directions];

  Dual() = default;
  TENON_INLINE explicit Dual(T x) : value(x), derivatives{} {}

  /// The chain rule, for a function with this result and this slope here. A zero derivative stays
  /// zero, even where the slope is infinite.
  TENON_INLINE Dual chain(T result, T slope) const {
    Dual y(result);
    for (int i = 0; i < directions; ++i) {
      y.derivatives[i] = derivatives[i] == 0 ? 0 : slope * derivatives[i];
    }
    return y;
  }

  /// Likewise for a function of two arguments.
  TENON_INLINE Dual chain(T result, T slope, const Dual& other, T other_slope) const {
    Dual y = chain(result, slope);
    const Dual part = other.chain(0, other_slope);
    for (int i = 0; i < directions; ++i) y.derivatives[i] += part.derivatives[i];
    return y;
  }

  // clang-format off
  friend TENON_INLINE Dual operator+(const Dual& a, const Dual& b) { return add_weighted(a, b, 1); }
  friend TENON_INLINE Dual operator-(const Dual& a, const Dual& b) { return add_weighted(a, b, -1); }
  friend TENON_INLINE Dual operator*(const Dual& a, const Dual& b) { return a.chain(a.value * b.value, b.value, b, a.value); }
  friend TENON_INLINE Dual operator/(const Dual& a, const Dual& b) { return a.chain(a.value / b.value, 1 / b.value, b, -a.value / b.value / b.value); }
  friend TENON_INLINE Dual operator-(const Dual& a) { return a.chain(-a.value, -1); }
  friend TENON_INLINE bool operator<(const Dual& a, const Dual& b) { return a.value < b.value; }
  friend TENON_INLINE bool operator<=(const Dual& a, const Dual& b) { return a.value <= b.value; }
  friend TENON_INLINE bool operator==(const Dual& a, const Dual& b) { return a.value == b.value; }
  // clang-format on
};

template <class T, int n, class Weight>
TENON_INLINE Dual<T, n> add_weighted(const Dual<T, n>& total, const Dual<T, n>& x, Weight weight) {
  Dual<T, n> y(mul_add(x.value, T(weight), total.value));
  for (int i = 0; i < n; ++i) {
    y.derivatives[i] = mul_add(x.derivatives[i], T(weight), total.derivatives[i]);
  }
  return y;
}

template <class T, int n>
TENON_INLINE Dual<T, n> mul_add(const Dual<T, n>& a, const Dual<T, n>& b, const Dual<T, n>& c) {
  Dual<T, n> y = a * b + c;
  y.value = mul_add(a.value, b.value, c.value);
  return y;
}

template <class T, int n>
TENON_INLINE Dual<T, n> power(Dual<T, n> a, Dual<T, n> b) {
  const T y = power(a.value, b.value);
  return a.chain(y, b.value == 0 ? 0 : b.value * power(a.value, b.value - 1), b,
                 y == 0 ? 0 : y * log(a.value));
}

template <class T, int n>
TENON_INLINE Dual<T, n> modulo(Dual<T, n> a, Dual<T, n> b) {
  return a.chain(modulo(a.value, b.value), 1, b, -round_toward_zero(a.value / b.value));
}

template <int fraction_bits, int highest_exponent, class T, int n>
TENON_INLINE Dual<T, n> round_to_format(Dual<T, n> x) {
  return x.chain(round_to_format<fraction_bits, highest_exponent>(x.value), 1);
}

// clang-format off
template <class T, int n> TENON_INLINE T number_in(const Dual<T, n>& x, int /*lane*/) { return x.value; }
template <class T, int n> TENON_INLINE Dual<T, n> where(bool condition, const Dual<T, n>& yes, const Dual<T, n>& no) { return condition ? yes : no; }
template <class T, int n> TENON_INLINE Dual<T, n> at_least(const Dual<T, n>& x, const Dual<T, n>& limit) { return x < limit ? limit : x; }
template <class T, int n> TENON_INLINE Dual<T, n> at_most(const Dual<T, n>& x, const Dual<T, n>& limit) { return limit < x ? limit : x; }
// clang-format on

/// The slope of x sigmoid(u), where u has the slope `du`.
template <class T>
TENON_INLINE T gated_slope(T x, T u, T du) {
  const T bell = sigmoid(u) * sigmoid(-u);
  return sigmoid(u) + (bell == 0 ? 0 : x * bell * du);
}

// The slope of y = name(x).
#define TENON_SLOPE(name, slope)                  \
  template <class T, int n>                       \
  TENON_INLINE Dual<T, n> name(Dual<T, n> dual) { \
    const T x = dual.value;                       \
    const T y = name(x);                          \
    return dual.chain(y, slope);                  \
  }
// clang-format off
TENON_SLOPE(absolute, sign(x))
TENON_SLOPE(sign, 0)
TENON_SLOPE(relu, x > 0 ? 1 : 0)
TENON_SLOPE(square_root, 1 / (2 * y))
TENON_SLOPE(round_down, 0)
TENON_SLOPE(round_up, 0)
TENON_SLOPE(round_even, 0)
TENON_SLOPE(exp, y)
TENON_SLOPE(exp_flushed, y)
TENON_SLOPE(expm1_nonpositive, exp(x))
TENON_SLOPE(log, 1 / x)
TENON_SLOPE(log1p_unit, 1 / (1 + x))
TENON_SLOPE(tanh, 4 * sigmoid(2 * x) * sigmoid(-2 * x))
TENON_SLOPE(erf, T(1.1283791670955126) * exp(-x * x))
TENON_SLOPE(sin, cos(x))
TENON_SLOPE(cos, -sin(x))
TENON_SLOPE(tan, 1 + y * y)
TENON_SLOPE(asin, 1 / square_root(1 - x * x))
TENON_SLOPE(acos, -1 / square_root(1 - x * x))
TENON_SLOPE(atan, 1 / (1 + x * x))
TENON_SLOPE(sinh, cosh(x))
TENON_SLOPE(cosh, sinh(x))
TENON_SLOPE(asinh, 1 / square_root(x * x + 1))
TENON_SLOPE(acosh, 1 / square_root(x * x - 1))
TENON_SLOPE(atanh, 1 / (1 - x * x))
// These functions are smooth, but their formulas pass through an infinity or a corner, so they need
// slopes of their own.
TENON_SLOPE(sigmoid, y * sigmoid(-x))
TENON_SLOPE(softplus, sigmoid(x))
TENON_SLOPE(silu, gated_slope(x, x, T(1)))
TENON_SLOPE(gelu_tanh, gated_slope(x, T(1.5957691216057308) * x * (1 + T(0.044715) * x * x), T(1.5957691216057308) * (1 + T(3 * 0.044715) * x * x)))
// clang-format on
#undef TENON_SLOPE

}  // namespace tenon::math
