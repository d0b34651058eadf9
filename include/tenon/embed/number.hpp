// What a program needs of its number type besides the formulas, such as reading one sample's value
// from a lane. This file has those for float and double; pack.hpp and half.hpp add their own types.
#pragma once

#include "math.hpp"

// For functions that are too large to force inline. OpenACC finds only those that are inlined.
#if defined(_OPENACC)
#define TENON_CALLABLE TENON_INLINE
#elif defined(__CUDACC__) || defined(__HIPCC__)
#define TENON_CALLABLE __host__ __device__ inline
#else
#define TENON_CALLABLE inline
#endif

// For a short loop over values that should stay in registers, and
// for one that would only spill registers if a host unrolled it. A GPU's compiler unrolls that too,
// unless a program that would then take too long to compile defines TENON_KEEPS_LOOPS.
#if defined(__CUDA_ARCH__) && defined(TENON_KEEPS_LOOPS)
#define TENON_UNROLL _Pragma("unroll")
#define TENON_KEEP_LOOP _Pragma("unroll 1")
#define TENON_TERMS_LOOP _Pragma("unroll 4")
#elif defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define TENON_UNROLL _Pragma("unroll")
#define TENON_KEEP_LOOP
#elif defined(__CUDACC__) || defined(__NVCOMPILER)
#define TENON_UNROLL
#define TENON_KEEP_LOOP
#elif defined(__clang__)
#define TENON_UNROLL _Pragma("unroll 8")
#define TENON_KEEP_LOOP _Pragma("nounroll")
#else
#define TENON_UNROLL _Pragma("GCC unroll 8")
#define TENON_KEEP_LOOP _Pragma("GCC unroll 1")
#endif
// For the innermost such loop, in which a GPU should still have several loads in flight.
#ifndef TENON_TERMS_LOOP
#define TENON_TERMS_LOOP TENON_KEEP_LOOP
#endif

namespace tenon::math {

/// How many samples one number holds.
template <class T>
inline constexpr int lane_count = 1;

/// Every whole number below this is exact in T.
template <class T>
inline constexpr double exact_limit = FloatLayout<T>::is_single ? 0x1p24 : 0x1p53;

template <class T>
TENON_INLINE Real<T> number_in(T x, int /*lane*/) {
  return x;
}

/// For the types that hold one sample.
template <class T>
TENON_INLINE void copy_lane(T& target, const T& source, int /*lane*/) {
  target = source;
}

/// x, with a hint that it should stay in registers, since it is about to be used several times.
template <class T>
TENON_INLINE T in_registers(const T& x) {
  return x;
}

/// total + x weight, for a weight that all samples share.
template <class T, class Weight>
TENON_INLINE T add_weighted(const T& total, const T& x, Weight weight) {
  return mul_add(x, T(weight), total);
}

template <class T>
TENON_INLINE T round_toward_zero(T x) {
  return where(x < T(0), round_up(x), round_down(x));
}

/// The nearest number of a narrower binary format, with ties to even.
template <int fraction_bits, int highest_exponent, class T>
TENON_INLINE T round_to_format(T x) {
  const auto round_one = [](auto lane) {
    const double wide = lane;
    const double exponent =
        clip<double>(exponent_of(absolute(wide)), 1 - highest_exponent, highest_exponent);
    const double unit = power_of_two(exponent - fraction_bits);
    const double nearest = round_even(wide / unit) * unit;
    const bool overflows = absolute(nearest) >= power_of_two(highest_exponent + 1.0);
    return static_cast<decltype(lane)>(overflows ? wide * FloatLayout<double>::infinity : nearest);
  };
  return each_lane(round_one, x);
}

}  // namespace tenon::math
