// Powers, and the circular and hyperbolic functions with their inverses, over the operations of
// lanes.hpp. It is included after elementary.inc. The coefficients are Taylor's.

/// `quick` where the condition holds. The few other lanes go to the C library.
template <class Condition, class T, class Function, class... Arguments>
TENON_INLINE T or_library(const Condition& condition, T quick, Function function, Arguments... x) {
  if (holds_everywhere(condition)) return quick;
  return where(condition, quick, each_lane(function, x...));
}

/// 1/first! - z/(first + 2)! + z^2/(first + 4)! - ... up to the divisor `last`!.
template <int first, int last, class T>
TENON_INLINE T factorial_series(T z, double coefficient) {
  if constexpr (first == last) {
    return static_cast<void>(z), T(coefficient);
  } else {
    return mul_add(factorial_series<first + 2, last>(z, -coefficient / ((first + 1) * (first + 2))), z, T(coefficient));
  }
}

/// x = n pi / 2 + r, with a whole n and |r| <= pi / 4.
template <class T>
struct QuarterTurns {
  T n;
  T sine;  ///< Of r, like the next.
  T cosine;
};

/// Up to here n is so short that its products with the first three parts of pi / 2 are exact.
template <class T>
constexpr double largest_reduced_angle = FloatLayout<T>::is_single ? 6400 : 1.6e6;

template <class T>
TENON_INLINE QuarterTurns<T> quarter_turns(T x) {
  constexpr bool single = FloatLayout<T>::is_single;
  const T n = round_even(x * T(0.6366197723675814));
  constexpr double short_parts[] = {0x1.922p+0, -0x1.2aep-18, -0x1.deap-31, 0x1.184698p-44};
  constexpr double long_parts[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
  const T third_part(single ? -short_parts[2] : -long_parts[2]);
  T rough = mul_add(n, T(single ? -short_parts[0] : -long_parts[0]), x);
  rough = mul_add(n, T(single ? -short_parts[1] : -long_parts[1]), rough);
  const T r = mul_add(n, third_part, rough);
  // What the last rounding lost, and the fourth part.
  const T rest = mul_add(n, T(single ? -short_parts[3] : -long_parts[3]), mul_add(n, third_part, rough - r));
  const T z = r * r;
  return {n, r + mul_add(r * z, factorial_series<3, (single ? 9 : 17)>(z, -1. / 6), rest),
          factorial_series<0, (single ? 10 : 16)>(z, 1)};
}

/// The sine of an angle that is `more` quarter turns further on.
template <class T>
TENON_INLINE T sine_after(const QuarterTurns<T>& angle, double more) {
  const T turns = mul_add(angle.n, T(0.25), T(more / 4));
  const T past_half = turns - round_down(turns) - T(0.5);
  const T value = where(absolute(past_half) == T(0.25), angle.cosine, angle.sine);
  return where(past_half < T(0), value, -value);
}

template <class T>
TENON_INLINE T sin(T x) {
  const T quick = with_sign_of(T(1), x) * sine_after(quarter_turns(absolute(x)), 0);
  return or_library(absolute(x) < T(largest_reduced_angle<T>), quick, [](auto lane) { return std::sin(lane); }, x);
}

template <class T>
TENON_INLINE T cos(T x) {
  const T quick = sine_after(quarter_turns(absolute(x)), 1);
  return or_library(absolute(x) < T(largest_reduced_angle<T>), quick, [](auto lane) { return std::cos(lane); }, x);
}

template <class T>
TENON_INLINE T tan(T x) {
  const QuarterTurns<T> angle = quarter_turns(absolute(x));
  const T quick = with_sign_of(T(1), x) * sine_after(angle, 0) / sine_after(angle, 1);
  return or_library(absolute(x) < T(largest_reduced_angle<T>), quick, [](auto lane) { return std::tan(lane); }, x);
}

/// The angle of the point (x, y), both of which are at least 0. It is measured from the nearest of
/// the two axes and the diagonal.
template <class T>
TENON_INLINE T angle_of(T x, T y) {
  constexpr double tan_of_sixteenth = 0.41421356237309503;
  const auto is_flat = y <= x * T(tan_of_sixteenth);
  const auto is_steep = x <= y * T(tan_of_sixteenth);
  const T t = where(is_flat, y, where(is_steep, -x, y - x)) / where(is_flat, x, where(is_steep, y, y + x));
  const T minus_z = -(t * t);
  const T rest = mul_add(t * minus_z, odd_series<3, (FloatLayout<T>::is_single ? 17 : 39)>(minus_z), t);
  return where(is_flat, T(0), where(is_steep, T(1.5707963267948966), T(0.7853981633974483))) + rest;
}

template <class T>
TENON_INLINE T atan(T x) {
  return with_sign_of(angle_of(T(1), absolute(x)), x);
}

template <class T>
TENON_INLINE T asin(T x) {
  return with_sign_of(angle_of(square_root((T(1) - x) * (T(1) + x)), absolute(x)), x);
}

template <class T>
TENON_INLINE T acos(T x) {
  const T angle = angle_of(absolute(x), square_root((T(1) - x) * (T(1) + x)));
  return where(x < T(0), T(3.141592653589793) - angle, angle);
}

/// factor exp(a) / 2, which stays finite a little further than exp(a) does.
template <class T>
TENON_INLINE T times_half_exp(T factor, T a) {
  const auto is_large = T(40) < a;
  return factor * exp(where(is_large, a - T(2), a)) * where(is_large, T(3.694528049465325), T(0.5));
}

template <class T>
TENON_INLINE T sinh(T x) {
  const T a = absolute(x);
  return with_sign_of(times_half_exp(absolute(expm1_nonpositive(T(-2) * a)), a), x);
}

template <class T>
TENON_INLINE T cosh(T x) {
  const T a = absolute(x);
  return times_half_exp(T(1) + exp_flushed(T(-2) * a), a);
}

/// log(1 + u) for u >= 0, or log(2 x) where x is so large that u is about 2 x, and may overflow.
template <class T>
TENON_INLINE T log1p_or_log_of_twice(T u, T x) {
  const auto is_huge = T(0x1p28) < x;
  const T large = log(where(is_huge, x, T(1) + u)) + where(is_huge, T(0.6931471805599453), T(0));
  return where(u <= T(1), log1p_unit(u), large);
}

template <class T>
TENON_INLINE T asinh(T x) {
  const T a = absolute(x);
  return with_sign_of(log1p_or_log_of_twice(a + a * a / (T(1) + square_root(mul_add(a, a, T(1)))), a), x);
}

template <class T>
TENON_INLINE T acosh(T x) {
  const T above = x - T(1);
  return where(above < T(0), T(FloatLayout<T>::not_a_number),
               log1p_or_log_of_twice(above + square_root(above * (x + T(1))), x));
}

template <class T>
TENON_INLINE T atanh(T x) {
  const T a = absolute(x);
  const T half = T(0.5) * log1p_or_log_of_twice((a + a) / (T(1) - a), a);
  // Halving a subnormal would lose its last bit.
  return where(a <= T(1), where(a < T(0x1p-30), x, with_sign_of(half, x)), T(FloatLayout<T>::not_a_number));
}

/// 0 where the condition holds, and 1 elsewhere.
template <class T, class Condition>
TENON_INLINE T unless(const Condition& condition) {
  return where(condition, T(0), T(1));
}

/// |x|^y = 2^(y n) exp(y rest), in the terms of SplitLogarithm. The whole part of y n is exact, so
/// only y rest brings an error, and the C library takes over where that is large. It also takes
/// results that may be whole numbers, such as 3^2, since they must be exact.
template <class T>
TENON_INLINE T power(T x, T y) {
  using Layout = FloatLayout<T>;
  const T a = absolute(x);
  const auto split = split_logarithm(a);
  const T short_y = round_even(y * T(256)) * T(1. / 256);
  const T whole = round_even(short_y * split.n);
  const T fraction = mul_add(y - short_y, split.n, short_y * split.n - whole);
  const T size = exp_flushed(mul_add(y, split.rest, fraction * T(0.6931471805599453))) * power_of_two(whole);

  const T nearness = size * T(8 / Layout::integer_shift);
  const T doubts = unless<T>(T(Layout::smallest_normal) <= a) + unless<T>(a < T(Layout::infinity)) +
                   unless<T>(absolute(y) < T(64)) + unless<T>(absolute(y * split.rest) < T(1.5)) +
                   unless<T>(absolute(whole) < T(Layout::exponent_bias - 6)) +
                   unless<T>(T(0) < x) * unless<T>(round_even(y) == y) +
                   unless<T>(nearness < absolute(size - round_even(size))) * unless<T>(T(16) < nearness);
  const T half_y = y * T(0.5);
  const T sign = where(absolute(half_y - round_even(half_y)) == T(0.5), with_sign_of(T(1), x), T(1));
  const auto is_zero = x == T(0);
  return or_library(where(is_zero, unless<T>(T(0) < y), doubts) == T(0), sign * where(is_zero, T(0), size),
                    [](auto base, auto exponent) { return std::pow(base, exponent); }, x, y);
}
