// The few operations that every formula is made of, for float and double. A SIMD type supplies the
// same names, a member type `Lane`, arithmetic and comparisons, and a constructor from a number.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#if defined(__CUDACC__) || defined(__HIPCC__)
#define TENON_INLINE __host__ __device__ inline __attribute__((always_inline))
#else
#define TENON_INLINE inline __attribute__((always_inline))
#endif

namespace tenon::math {

template <class T, class = void>
struct LaneOf {
  using type = T;
};
template <class T>
struct LaneOf<T, std::void_t<typename T::Lane>> {
  using type = typename T::Lane;
};

/// The layout of the float or double that T holds.
template <class T>
struct FloatLayout {
  using Lane = typename LaneOf<T>::type;
  static constexpr bool is_single = sizeof(Lane) == 4;
  using Bits = std::conditional_t<is_single, std::uint32_t, std::uint64_t>;
  static constexpr int fraction_bits = is_single ? 23 : 52;
  static constexpr int exponent_bias = is_single ? 127 : 1023;
  static constexpr Bits fraction_mask = (Bits{1} << fraction_bits) - 1;
  /// Adding this to a small whole number leaves that number in the low bits.
  static constexpr Lane integer_shift = static_cast<Lane>(Bits{1} << fraction_bits);
  static constexpr Lane smallest_normal = std::numeric_limits<Lane>::min();
  static constexpr Lane infinity = std::numeric_limits<Lane>::infinity();
  static constexpr Lane not_a_number = std::numeric_limits<Lane>::quiet_NaN();
};

template <class T>
using Real = std::enable_if_t<std::is_floating_point_v<T>, T>;

template <class To, class From>
TENON_INLINE To with_bits_of(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// clang-format off
template <class T> TENON_INLINE Real<T> where(bool condition, T yes, T no) { return condition ? yes : no; }
/// These two return a NaN `x`, and ignore a NaN `limit`.
template <class T> TENON_INLINE Real<T> at_least(T x, T limit) { return x < limit ? limit : x; }
template <class T> TENON_INLINE Real<T> at_most(T x, T limit) { return limit < x ? limit : x; }
template <class T> TENON_INLINE Real<T> absolute(T x) { return std::fabs(x); }
template <class T> TENON_INLINE Real<T> with_sign_of(T magnitude, T x) { return std::copysign(magnitude, x); }
template <class T> TENON_INLINE Real<T> square_root(T x) { return std::sqrt(x); }
template <class T> TENON_INLINE Real<T> round_down(T x) { return std::floor(x); }
template <class T> TENON_INLINE Real<T> round_up(T x) { return std::ceil(x); }
template <class T> TENON_INLINE Real<T> round_even(T x) { return std::rint(x); }
// clang-format on

TENON_INLINE bool holds_everywhere(bool condition) { return condition; }

/// a b + c, rounded once where the hardware can.
template <class T>
TENON_INLINE Real<T> mul_add(T a, T b, T c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(FP_FAST_FMAF) || \
    defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

/// 2^n for a whole n in the normal range. One above the range gives infinity.
template <class T>
TENON_INLINE Real<T> power_of_two(T n) {
  using Layout = FloatLayout<T>;
  const T biased = n + (Layout::integer_shift + Layout::exponent_bias);
  return with_bits_of<T>(with_bits_of<typename Layout::Bits>(biased) << Layout::fraction_bits);
}

/// A positive, normal x is fraction_of(x) * 2^exponent_of(x), with the fraction in [1, 2).
template <class T>
TENON_INLINE Real<T> exponent_of(T x) {
  using Layout = FloatLayout<T>;
  const auto biased = with_bits_of<typename Layout::Bits>(x) >> Layout::fraction_bits;
  return static_cast<T>(static_cast<int>(biased) - Layout::exponent_bias);
}
template <class T>
TENON_INLINE Real<T> fraction_of(T x) {
  using Bits = typename FloatLayout<T>::Bits;
  return with_bits_of<T>((with_bits_of<Bits>(x) & FloatLayout<T>::fraction_mask) |
                         with_bits_of<Bits>(T(1)));
}

/// The top 24 bits of the first word of Philox2x32-10 (Salmon and others, 2011), for a counter and
/// a key that are whole numbers.
template <class T>
TENON_INLINE Real<T> philox(T first, T second, T key) {
  const auto word = [](T x) {
    return static_cast<std::uint32_t>(static_cast<int>(absolute(x) < T(0x1p31) ? x : T(0)));
  };
  std::uint32_t left = word(first);
  std::uint32_t right = word(second);
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t product = std::uint64_t{left} * 0xD256D193U;
    left = static_cast<std::uint32_t>(product >> 32) ^ (word(key) + round * 0x9E3779B9U) ^ right;
    right = static_cast<std::uint32_t>(product);
  }
  return static_cast<T>(static_cast<int>(left >> 8));
}

/// For the functions that have no vector form.
template <class Function, class T, class... More>
TENON_INLINE Real<T> each_lane(Function function, T x, More... more) {
  return function(x, more...);
}

}  // namespace tenon::math
