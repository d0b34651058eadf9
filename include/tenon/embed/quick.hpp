// A float or a double whose activations use a GPU's own reciprocal, and a float's its exponential
// too. They stay within a few units in the last place, and take fewer instructions and no branch.
#pragma once

#include "number.hpp"
#include "ptx.hpp"

namespace tenon::math {

enum class Care {
  /// Arithmetic is IEEE's, and never contracted, so every copy of a formula gives the same bits.
  full,
  /// The same, but tanh and elu have only the three digits of float16.
  rough,
  /// For the steps within an activation, whose divisors are at least 1 and whose limits are fixed.
  inner,
};

// clang-format off
TENON_DEVICE float lone_sum(float a, float b) { return __fadd_rn(a, b); }
TENON_DEVICE double lone_sum(double a, double b) { return __dadd_rn(a, b); }
TENON_DEVICE float lone_product(float a, float b) { return __fmul_rn(a, b); }
TENON_DEVICE double lone_product(double a, double b) { return __dmul_rn(a, b); }
TENON_DEVICE float quick_quotient(float a, float b) { return __fmul_rn(a, ptx::reciprocal(b)); }
// clang-format on

/// A step of Newton's method for the reciprocal, and one for the quotient. They make NaN of an
/// infinity, for which the first guess is right already.
TENON_DEVICE double quick_quotient(double a, double b) {
  const double rough = ptx::rough_reciprocal(b);
  const double reciprocal = mul_add(rough, mul_add(-b, rough, 1.0), rough);
  const double guess = lone_product(a, rough);
  const double quotient = mul_add(-mul_add(b, guess, -a), reciprocal, guess);
  return quotient == quotient ? quotient : guess;
}

template <Care care, class T = float>
struct Quick {
  using Lane = T;
  static constexpr bool is_inner = care == Care::inner;

  T value;

  Quick() = default;
  TENON_DEVICE explicit Quick(T x) : value(x) {}
  TENON_DEVICE explicit operator T() const { return value; }

  // clang-format off
  friend TENON_DEVICE Quick operator+(Quick a, Quick b) { return Quick(lone_sum(a.value, b.value)); }
  friend TENON_DEVICE Quick operator-(Quick a, Quick b) { return a + -b; }
  friend TENON_DEVICE Quick operator*(Quick a, Quick b) { return Quick(lone_product(a.value, b.value)); }
  friend TENON_DEVICE Quick operator/(Quick a, Quick b) { return Quick(is_inner ? quick_quotient(a.value, b.value) : a.value / b.value); }
  friend TENON_DEVICE Quick operator-(Quick a) { return Quick(-a.value); }
  friend TENON_DEVICE bool operator<(Quick a, Quick b) { return a.value < b.value; }
  friend TENON_DEVICE bool operator<=(Quick a, Quick b) { return a.value <= b.value; }
  friend TENON_DEVICE bool operator==(Quick a, Quick b) { return a.value == b.value; }
  // clang-format on
};

template <Care care, class T>
TENON_DEVICE T number_in(Quick<care, T> x, int /*lane*/) {
  return x.value;
}

template <Care care, class T>
TENON_DEVICE Quick<care, T> where(bool condition, Quick<care, T> yes, Quick<care, T> no) {
  return Quick<care, T>(condition ? yes.value : no.value);
}

template <class Function, Care care, class T, class... More>
TENON_DEVICE Quick<care, T> each_lane(Function function, Quick<care, T> x, More... more) {
  return Quick<care, T>(function(x.value, more.value...));
}

#define TENON_AS_FLOAT(name)                                         \
  template <Care care, class T, class... More>                       \
  TENON_DEVICE Quick<care, T> name(Quick<care, T> x, More... more) { \
    return Quick<care, T>(name(x.value, more.value...));             \
  }
TENON_AS_FLOAT(mul_add)
TENON_AS_FLOAT(at_least)
TENON_AS_FLOAT(at_most)
TENON_AS_FLOAT(absolute)
TENON_AS_FLOAT(with_sign_of)
TENON_AS_FLOAT(square_root)
TENON_AS_FLOAT(round_down)
TENON_AS_FLOAT(round_up)
TENON_AS_FLOAT(round_even)
TENON_AS_FLOAT(power_of_two)
TENON_AS_FLOAT(exponent_of)
TENON_AS_FLOAT(fraction_of)
#undef TENON_AS_FLOAT

using Inner = Quick<Care::inner>;

// clang-format off
TENON_DEVICE Inner at_least(Inner x, Inner limit) { return Inner(ptx::maximum(x.value, limit.value)); }
TENON_DEVICE Inner at_most(Inner x, Inner limit) { return Inner(ptx::minimum(x.value, limit.value)); }
TENON_DEVICE Inner exp_flushed(Inner x) { return Inner(ptx::exp2(x.value * 1.44269504F)); }
// clang-format on

#define TENON_BY_INNER_STEPS(name)                            \
  template <Care care, class T>                               \
  TENON_DEVICE Quick<care, T> name(Quick<care, T> x) {        \
    using Steps = Quick<Care::inner, T>;                      \
    return Quick<care, T>(name<Steps>(Steps(x.value)).value); \
  }
TENON_BY_INNER_STEPS(relu)
TENON_BY_INNER_STEPS(erf)
TENON_BY_INNER_STEPS(sigmoid)
TENON_BY_INNER_STEPS(silu)
TENON_BY_INNER_STEPS(softplus)
TENON_BY_INNER_STEPS(mish)
TENON_BY_INNER_STEPS(gelu_tanh)
TENON_BY_INNER_STEPS(tanh)
#undef TENON_BY_INNER_STEPS

/// A float's is the rational function of elementary.inc. That is odd, so the sign needs no care.
template <Care care>
TENON_DEVICE Quick<care> tanh(Quick<care> x) {
  if constexpr (care == Care::rough) {
    return Quick<care>(ptx::rough_tanh(x.value));
  } else {
    const float a = ptx::clamp_magnitude(x.value, 9.2F);
    const float r = polynomial(a * a, 1259261.75, 161195.562, 3912.83691, 19.2224255);
    const float q = mul_add(a, a, 421.675934F);
    const float divisor =
        mul_add(mul_add(mul_add(q, a * a, 33172.8789F), a * a, 598585.312F), a * a, 1281292.88F);
    const float ratio = mul_add(r, ptx::reciprocal(divisor), 0.0171943661F);
    return Quick<care>(ptx::clamp_magnitude(a * ratio, 1));
  }
}

/// Near zero, where exp(x) - 1 would lose its digits, it is Taylor's series.
template <Care care>
TENON_DEVICE Quick<care> elu(Quick<care> x, Quick<care> alpha) {
  const float far = exp_flushed(Inner(x.value)).value - 1;
  const float near = care == Care::rough ? polynomial(x.value, 1, 1. / 2)
                                         : polynomial(x.value, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120,
                                                      1. / 720, 1. / 5040);
  const float edge = care == Care::rough ? -0.01F : -0.35F;
  return where(x.value < 0, alpha * Quick<care>(x.value < edge ? far : x.value * near), x);
}

}  // namespace tenon::math
