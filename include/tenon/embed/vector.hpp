// One SIMD register of a host, with the operations of lanes.hpp and the same bits as they give.
#pragma once

#include "number.hpp"

// A compiler that also makes device code gets no vector types; its packs are arrays of scalars.
#if defined(__CUDACC__) || defined(__HIPCC__) || defined(__NVCOMPILER) || \
    defined(SYCL_LANGUAGE_VERSION)
#define TENON_VECTOR_BYTES 0
#elif defined(__AVX512F__)
#define TENON_VECTOR_BYTES 64
#elif defined(__AVX__)
#define TENON_VECTOR_BYTES 32
#else
#define TENON_VECTOR_BYTES 16
#endif

#if TENON_VECTOR_BYTES > 16
#include <immintrin.h>
#elif TENON_VECTOR_BYTES > 0 && defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace tenon::math {

template <class T>
inline constexpr int vector_width = TENON_VECTOR_BYTES > 0 ? TENON_VECTOR_BYTES / sizeof(T) : 1;

#if TENON_VECTOR_BYTES == 0

template <class T>
using Vector = T;

#else

template <class T>
struct Vector {
  using Lane = T;
  using Bits = typename FloatLayout<T>::Bits;
  typedef T Raw __attribute__((vector_size(TENON_VECTOR_BYTES)));
  typedef Bits RawBits __attribute__((vector_size(TENON_VECTOR_BYTES)));
  typedef std::make_signed_t<Bits> RawMask __attribute__((vector_size(TENON_VECTOR_BYTES)));
  struct Mask {
    RawMask raw;

    friend TENON_INLINE bool holds_everywhere(Mask condition) {
#if defined(__AVX512F__)
      return _mm512_testn_epi32_mask((__m512i)condition.raw, (__m512i)condition.raw) == 0;
#elif defined(__AVX__)
      return _mm256_movemask_ps((__m256)condition.raw) == 0xFF;
#else
      std::uint64_t halves[2];
      memcpy(halves, &condition.raw, sizeof halves);
      return (halves[0] & halves[1]) == ~std::uint64_t{0};
#endif
    }
  };

  Raw raw;

  Vector() = default;
  TENON_INLINE explicit Vector(T x) : raw(x - Raw{}) {}

  /// From any vector type of this size, bit for bit.
  template <class Other>
  TENON_INLINE static Vector of(Other other) {
    Vector result;
    result.raw = (Raw)other;
    return result;
  }
  TENON_INLINE static Vector load(const T* from) {
    Raw loaded;
    memcpy(&loaded, from, sizeof loaded);
    return of(loaded);
  }
  TENON_INLINE void store(T* to) const {
    const Raw stored = raw;
    memcpy(to, &stored, sizeof stored);
  }
  TENON_INLINE RawBits bits() const { return (RawBits)raw; }

  // clang-format off
  friend TENON_INLINE Vector operator+(Vector a, Vector b) { return of(a.raw + b.raw); }
  friend TENON_INLINE Vector operator-(Vector a, Vector b) { return of(a.raw - b.raw); }
  friend TENON_INLINE Vector operator*(Vector a, Vector b) { return of(a.raw * b.raw); }
  friend TENON_INLINE Vector operator/(Vector a, Vector b) { return of(a.raw / b.raw); }
  friend TENON_INLINE Vector operator-(Vector a) { return of(-a.raw); }
  friend TENON_INLINE Mask operator<(Vector a, Vector b) { return {(RawMask)(a.raw < b.raw)}; }
  friend TENON_INLINE Mask operator<=(Vector a, Vector b) { return {(RawMask)(a.raw <= b.raw)}; }
  friend TENON_INLINE Mask operator==(Vector a, Vector b) { return {(RawMask)(a.raw == b.raw)}; }
  // clang-format on
};

#if defined(__AVX__) && !defined(__clang__)
/// Otherwise g++ loads x again for each use, which leaves a dense layer waiting for its loads.
template <class T>
TENON_INLINE Vector<T> in_registers(const Vector<T>& x) {
  auto raw = x.raw;
  asm("" : "+v"(raw));
  return Vector<T>::of(raw);
}
#endif

template <class Function, class T, class... More>
TENON_INLINE Vector<T> each_lane(Function function, Vector<T> x, More... more) {
  for (int i = 0; i < vector_width<T>; ++i) x.raw[i] = function(T(x.raw[i]), T(more.raw[i])...);
  return x;
}

template <class T>
TENON_INLINE Vector<T> where(typename Vector<T>::Mask condition, Vector<T> yes, Vector<T> no) {
  return Vector<T>::of(condition.raw ? yes.raw : no.raw);
}

template <class T>
TENON_INLINE Vector<T> absolute(Vector<T> x) {
  return Vector<T>::of(x.bits() & ~Vector<T>(T(-0.0)).bits());
}

template <class T>
TENON_INLINE Vector<T> with_sign_of(Vector<T> magnitude, Vector<T> x) {
  return Vector<T>::of(absolute(magnitude).bits() | (x.bits() ^ absolute(x).bits()));
}

// The instruction for float or for double. Plain vector code has no way to ask for these.
#define TENON_RETURN_EITHER(for_float, for_double, ...) \
  if constexpr (sizeof(T) == 4) {                       \
    return Vector<T>::of(for_float(__VA_ARGS__));       \
  } else {                                              \
    return Vector<T>::of(for_double(__VA_ARGS__));      \
  }

template <class T>
TENON_INLINE Vector<T> mul_add(Vector<T> a, Vector<T> b, Vector<T> c) {
#if defined(__AVX512F__)
  TENON_RETURN_EITHER(_mm512_fmadd_ps, _mm512_fmadd_pd, a.raw, b.raw, c.raw)
#elif defined(__FMA__)
  TENON_RETURN_EITHER(_mm256_fmadd_ps, _mm256_fmadd_pd, a.raw, b.raw, c.raw)
#elif defined(__aarch64__)
  TENON_RETURN_EITHER(vfmaq_f32, vfmaq_f64, c.raw, a.raw, b.raw)
#elif defined(__ARM_FEATURE_FMA) || defined(FP_FAST_FMAF)
  return each_lane([](T x, T y, T z) { return mul_add(x, y, z); }, a, b, c);
#else
  return a * b + c;
#endif
}

template <class T>
TENON_INLINE Vector<T> round_even(Vector<T> x) {
#if defined(__AVX512F__)
  // The masked form, because g++ warns of an undefined operand inside the plain one.
  constexpr auto every_lane = (1 << vector_width<T>)-1;
  TENON_RETURN_EITHER(_mm512_maskz_roundscale_ps, _mm512_maskz_roundscale_pd, every_lane, x.raw,
                      _MM_FROUND_NEARBYINT)
#elif defined(__AVX__)
  TENON_RETURN_EITHER(_mm256_round_ps, _mm256_round_pd, x.raw, _MM_FROUND_NEARBYINT)
#elif defined(__aarch64__)
  TENON_RETURN_EITHER(vrndnq_f32, vrndnq_f64, x.raw)
#elif defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__INTEL_LLVM_COMPILER)
  return each_lane([](T lane) { return round_even(lane); }, x);
#else
  // Adding 2^23, or 2^52 for a double, rounds the fraction away. A compiler that may reassociate
  // would cancel the shift, so such compilers take the branch above.
  const Vector<T> shift(FloatLayout<T>::integer_shift);
  return where(absolute(x) < shift, with_sign_of(absolute(x) + shift - shift, x), x);
#endif
}

#undef TENON_RETURN_EITHER

template <class T>
TENON_INLINE Vector<T> round_down(Vector<T> x) {
  const Vector<T> nearest = round_even(x);
  return where(x < nearest, nearest - Vector<T>(1), nearest);
}

// clang-format off
template <class T> TENON_INLINE Vector<T> round_up(Vector<T> x) { return -round_down(-x); }
template <class T> TENON_INLINE Vector<T> at_least(Vector<T> x, Vector<T> limit) { return where(x < limit, limit, x); }
template <class T> TENON_INLINE Vector<T> at_most(Vector<T> x, Vector<T> limit) { return where(limit < x, limit, x); }
template <class T> TENON_INLINE Vector<T> square_root(Vector<T> x) { return each_lane([](T lane) { return std::sqrt(lane); }, x); }
// clang-format on

template <class T>
TENON_INLINE Vector<T> power_of_two(Vector<T> n) {
  using Layout = FloatLayout<T>;
  const Vector<T> biased = n + Vector<T>(Layout::integer_shift + Layout::exponent_bias);
  return Vector<T>::of(biased.bits() << Layout::fraction_bits);
}

template <class T>
TENON_INLINE Vector<T> exponent_of(Vector<T> x) {
  using Layout = FloatLayout<T>;
  const auto shifted = x.bits() >> Layout::fraction_bits | Vector<T>(Layout::integer_shift).bits();
  const auto exponent =
      Vector<T>::of(shifted) - Vector<T>(Layout::integer_shift + Layout::exponent_bias);
  // It is whole already; rounding keeps -ffast-math from merging the large offset into a later sum.
  return round_even(exponent);
}

template <class T>
TENON_INLINE Vector<T> fraction_of(Vector<T> x) {
  return Vector<T>::of((x.bits() & FloatLayout<T>::fraction_mask) | Vector<T>(1).bits());
}

#endif

}  // namespace tenon::math
