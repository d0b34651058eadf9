// exp, log, tanh and erf, without branches or tables, over the operations of lanes.hpp. It is
// included once in each namespace that has a number type. tools/fit_elementary.py makes the
// coefficients that are not Taylor's.

/// c0 + c1 x + c2 x^2 + ...
template <class T, class... Higher>
TENON_INLINE T polynomial(T x, double c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return static_cast<void>(x), T(c0);
  } else {
    return mul_add(polynomial(x, higher...), x, T(c0));
  }
}

/// The same, with one more term whose coefficient is 1.
template <class T, class... Higher>
TENON_INLINE T monic_polynomial(T x, double c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return x + T(c0);
  } else {
    return mul_add(monic_polynomial(x, higher...), x, T(c0));
  }
}

/// x = n ln 2 + r and exp(r) = 1 + r * slope, with a whole n and |r| <= ln 2 / 2.
template <class T>
struct ReducedExponential {
  T n;
  T r;
  T slope;
};

// ln 2 in two parts, the first so short that its product with an exponent is exact.
template <class T>
constexpr double ln2_high = FloatLayout<T>::is_single ? 0x1.62e4p-1 : 0x1.62e42fefp-1;
template <class T>
constexpr double ln2_low =
    FloatLayout<T>::is_single ? 1.42860682030941723e-6 : 7.44061711001239685e-11;

template <class T>
TENON_INLINE ReducedExponential<T> reduce_exponential(T x) {
  const T n = round_even(x * T(1.4426950408889634));
  const T r = mul_add(n, T(-ln2_low<T>), mul_add(n, T(-ln2_high<T>), x));
  if constexpr (FloatLayout<T>::is_single) {
    return {n, r,
            polynomial(r, 1, 0.49999997, 0.166665435, 0.0416672006, 0.00836654101, 0.00138825236)};
  } else {
    return {n, r,
            polynomial(r, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                       1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800)};
  }
}

template <class T>
TENON_INLINE T exp(T x) {
  constexpr bool single = FloatLayout<T>::is_single;
  const auto e =
      reduce_exponential(at_most(at_least(x, T(single ? -105 : -746)), T(single ? 89 : 710)));
  // Scaling in two halves reaches the subnormals, and the largest finite numbers.
  const T half = round_down(e.n * T(0.5));
  return mul_add(e.r, e.slope, T(1)) * power_of_two(half) * power_of_two(e.n - half);
}

/// A quicker exp, which gives 0 or infinity within a factor of two of the normal range's ends.
template <class T>
TENON_INLINE T exp_flushed(T x) {
  constexpr bool single = FloatLayout<T>::is_single;
  const auto e =
      reduce_exponential(at_most(at_least(x, T(single ? -88 : -709)), T(single ? 89 : 710)));
  return mul_add(e.r, e.slope, T(1)) * power_of_two(e.n);
}

/// exp(x) - 1 for x <= 0.
template <class T>
TENON_INLINE T expm1_nonpositive(T x) {
  const auto e = reduce_exponential(at_least(x, T(-40)));
  const T scale = power_of_two(e.n);
  return mul_add(e.r * e.slope, scale, scale - T(1));
}

/// 1/first + z/(first + 2) + z^2/(first + 4) + ... up to the divisor `last`.
template <int first, int last, class T>
TENON_INLINE T odd_series(T z) {
  if constexpr (first == last) {
    return static_cast<void>(z), T(1.0 / last);
  } else {
    return mul_add(odd_series<first + 2, last>(z), z, T(1.0 / first));
  }
}

/// log(1 + u) = 2 atanh(s) with s = u / (2 + u), arranged so that the leading term u is exact.
template <int last, class T>
TENON_INLINE T log1p_series(T u) {
  const T s = u / (T(2) + u);
  const T z = s * s;
  return mul_add(s, mul_add(z + z, odd_series<3, last>(z), -u), u);
}

/// log(1 + u) for u in [0, 1].
template <class T>
TENON_INLINE T log1p_unit(T u) {
  return log1p_series<(FloatLayout<T>::is_single ? 15 : 33)>(u);
}

/// log(x) = n ln 2 + rest, with a whole n and |rest| <= ln 2 / 2.
template <class T>
struct SplitLogarithm {
  T n;
  T rest;
};

/// For a positive, normal x.
template <class T>
TENON_INLINE SplitLogarithm<T> split_logarithm(T x) {
  const T fraction = fraction_of(x);
  const auto is_high = T(1.4142135623730951) < fraction;
  return {exponent_of(x) + where(is_high, T(1), T(0)),
          log1p_series<(FloatLayout<T>::is_single ? 9 : 21)>(fraction * where(is_high, T(0.5), T(1)) - T(1))};
}

template <class T>
TENON_INLINE T log(T x) {
  using Layout = FloatLayout<T>;
  const auto is_subnormal = x < T(Layout::smallest_normal);
  const auto split = split_logarithm(absolute(x) * where(is_subnormal, T(0x1p64), T(1)));
  const T n = split.n - where(is_subnormal, T(64), T(0));
  const T finite = mul_add(n, T(ln2_high<T>), mul_add(n, T(ln2_low<T>), split.rest));
  return where(T(0) < x, where(x < T(Layout::infinity), finite, x),
               where(x == T(0), T(-Layout::infinity), T(Layout::not_a_number)));
}

template <class T>
TENON_INLINE T tanh(T x) {
  if constexpr (FloatLayout<T>::is_single) {
    const T a = at_most(absolute(x), T(9.2));
    const T z = a * a;
    const T r = polynomial(z, 1259261.75, 161195.562, 3912.83691, 19.2224255);
    const T q = monic_polynomial(z, 1281292.88, 598585.312, 33172.8789, 421.675934);
    return with_sign_of(at_most(a * (T(0.0171943661) + r / q), T(1)), x);
  } else {
    // exp(-2|x|) = s (p + q) / (p - q) by Pade's formula, whose division is also that of tanh.
    const auto e = reduce_exponential(T(-2) * at_most(absolute(x), T(20)));
    const T z = e.r * e.r;
    const T p = polynomial(z, 1, 5. / 44, 1. / 792, 1. / 665280);
    const T q = e.r * polynomial(z, 1. / 2, 1. / 66, 1. / 15840);
    const T s = power_of_two(e.n);
    const T below = T(1) - s;
    const T above = T(1) + s;
    return with_sign_of(at_most(mul_add(p, below, -q * above) / mul_add(p, above, -q * below), T(1)), x);
  }
}

template <class T>
TENON_INLINE T erf(T x) {
  if constexpr (FloatLayout<T>::is_single) {
    const T a = at_most(absolute(x), T(4.1));
    const T z = a * a;
    const T r = polynomial(z, 28061.3652, 4233.32666, 1213.50671, 76.0726089, 5.80554867);
    const T q = monic_polynomial(z, 26120.6133, 13085.7041, 2967.56812, 388.440979, 30.0924225);
    return with_sign_of(at_most(a * (T(0.0540794767) + r / q), T(1)), x);
  } else {
    const T a = at_most(absolute(x), T(6));
    const T z = a * a;
    const T near = polynomial(z, 0.12837916709551256, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06, -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10);
    const T far = polynomial((a - T(2.5)) / (a + T(2.5)), 0.2108063640611436, -0.37173673394897294, 0.2517131932174488, -0.12503305237891782, 0.03992253907546523, -0.003993701160123029, -0.0026423659518134547, 0.0008759152875774328, 0.0002283799633257643, -0.00012887483134837842, -3.4175718896856294e-05, 1.8596747731144528e-05, 7.499735050763299e-06, -2.2328516517555215e-06, -1.587633893127344e-06);
    return with_sign_of(where(a < T(1), mul_add(a, near, a), mul_add(exp_flushed(-z), -far, T(1))), x);
  }
}
