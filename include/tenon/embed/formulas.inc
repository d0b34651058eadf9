// Each scalar function and activation, written once for every number type. It is included once in
// each namespace that has such a type, after elementary.inc. A truth value is the number 0 or 1.
// NaN in any argument that matters reaches the result.

// clang-format off
template <class T> TENON_INLINE T add(T a, T b) { return a + b; }
template <class T> TENON_INLINE T subtract(T a, T b) { return a - b; }
template <class T> TENON_INLINE T multiply(T a, T b) { return a * b; }
template <class T> TENON_INLINE T divide(T a, T b) { return a / b; }
template <class T> TENON_INLINE T negate(T x) { return -x; }
template <class T> TENON_INLINE T minimum(T a, T b) { return where(b == b, at_most(a, b), b); }
template <class T> TENON_INLINE T maximum(T a, T b) { return where(b == b, at_least(a, b), b); }
template <class T> TENON_INLINE T sign(T x) { return where(T(0) < x, T(1), where(x < T(0), T(-1), x)); }
template <class T> TENON_INLINE T clip(T x, T low, T high) { return at_most(at_least(x, low), high); }
template <class T> TENON_INLINE T select(T condition, T yes, T no) { return where(condition == T(0), no, yes); }
template <class T> TENON_INLINE T equal(T a, T b) { return where(a == b, T(1), T(0)); }
template <class T> TENON_INLINE T less(T a, T b) { return where(a < b, T(1), T(0)); }
template <class T> TENON_INLINE T less_equal(T a, T b) { return where(a <= b, T(1), T(0)); }

template <class T> TENON_INLINE T modulo(T a, T b) { return each_lane([](auto x, auto y) { return std::fmod(x, y); }, a, b); }
// clang-format on

template <class T>
TENON_INLINE T relu(T x) {
  return at_least(x, T(0));
}

template <class T>
TENON_INLINE T leaky_relu(T x, T slope) {
  return where(x < T(0), slope * x, x);
}

template <class T>
TENON_INLINE T elu(T x, T alpha) {
  return where(x < T(0), alpha * expm1_nonpositive(at_most(x, T(0))), x);
}

template <class T>
TENON_INLINE T sigmoid(T x) {
  return T(1) / (T(1) + exp_flushed(-x));
}

template <class T>
TENON_INLINE T silu(T x) {
  return x / (T(1) + exp_flushed(-x));
}

template <class T>
TENON_INLINE T hard_sigmoid(T x, T alpha, T beta) {
  return clip(alpha * x + beta, T(0), T(1));
}

/// Near -3, x + 3 is exact, where x / 6 + 1 / 2 would lose its digits.
template <class T>
TENON_INLINE T hard_swish(T x) {
  return x * (clip(x + T(3), T(0), T(6)) * T(1.0 / 6));
}

template <class T>
TENON_INLINE T softsign(T x) {
  return x / (T(1) + absolute(x));
}

/// log(1 + exp(x)), in a form that cannot overflow.
template <class T>
TENON_INLINE T softplus(T x) {
  return relu(x) + log1p_unit(exp_flushed(-absolute(x)));
}

/// x tanh(softplus(x)) = x n / (n + 2), where n = e^x (e^x + 2).
template <class T>
TENON_INLINE T mish(T x) {
  const T e = exp_flushed(at_most(x, T(22)));
  const T n = e * (e + T(2));
  return x * (n / (n + T(2)));
}

template <class T>
TENON_INLINE T gelu(T x) {
  return x * mul_add(erf(x * T(0.7071067811865476)), T(0.5), T(0.5));
}

/// x (1 + tanh(u)) / 2 = x / (1 + exp(-2 u)), where u = sqrt(2 / pi) (x + 0.044715 x^3).
template <class T>
TENON_INLINE T gelu_tanh(T x) {
  constexpr double scale = -2 * 0.7978845608028654;
  return x / (T(1) + exp_flushed(x * mul_add(x * x, T(scale * 0.044715), T(scale))));
}

/// The product of the chain rule. A zero wins over an infinity or a NaN, so that a value which does
/// not reach the result does not reach its derivative either.
template <class T>
TENON_INLINE T chain(T change, T slope) {
  return where(change == T(0), change, where(slope == T(0), slope, change * slope));
}

/// Unlike y (1 - y), this keeps its digits where the sigmoid is near 1.
template <class T>
TENON_INLINE T sigmoid_slope(T x) {
  const T e = exp_flushed(-absolute(x));
  return e / ((T(1) + e) * (T(1) + e));
}

template <class T>
TENON_INLINE T tanh_slope(T x) {
  return T(4) * sigmoid_slope(x + x);
}

/// The slopes at x and at -x add up to 1.
template <class T>
TENON_INLINE T silu_slope(T x) {
  const T a = at_most(absolute(x), T(1000));
  const T e = exp_flushed(-a);
  const T below = e * (T(1) - a + e) / ((T(1) + e) * (T(1) + e));
  return where(x < T(0), below, T(1) - below);
}

/// A whole number below 2^24 that looks random, from three whole numbers.
template <class T>
TENON_INLINE T random_bits(T a, T b, T key) {
  return each_lane([](auto x, auto y, auto z) { return math::philox(x, y, z); }, a, b, key);
}
