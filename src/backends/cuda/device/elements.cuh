// Element types as memory holds them, conversions between them, and functions of integers. They
// mean what the interpreter's do.
#pragma once

#include "alarm.cuh"
#include "instructions.cuh"
#include "math.hpp"

namespace tenon::cuda {

/// The types, under the names that `to_string(ElementType)` gives them.
namespace element {
// clang-format off
using float32 = float;
using float64 = double;
using int8 = std::int8_t;
using int16 = std::int16_t;
using int32 = std::int32_t;
using int64 = std::int64_t;
using uint8 = std::uint8_t;
using uint16 = std::uint16_t;
using uint32 = std::uint32_t;
using uint64 = std::uint64_t;
struct float16 { uint16 bits; };
struct bfloat16 { uint16 bits; };
struct boolean { uint8 byte; };
// clang-format on
}  // namespace element

/// The value that arithmetic uses: a 16-bit float is a float.
template <class T>
__device__ T value_of(T stored) {
  return stored;
}
__device__ inline float value_of(element::float16 x) { return from_half_bits(x.bits); }
__device__ inline float value_of(element::bfloat16 x) { return __int_as_float(x.bits << 16); }
__device__ inline bool value_of(element::boolean x) { return x.byte != 0; }

template <class T>
using Value = decltype(value_of(T()));
template <class T>
constexpr bool is_real = std::is_floating_point_v<Value<T>>;

/// Rounds to odd: an inexact result gets its last bit set, so that rounding it again to 16 bits
/// equals rounding the original once.
template <class From>
__device__ float to_odd_float(From x) {
  if constexpr (std::is_same_v<From, float>) {
    return x;
  } else {
    const double wide = x;
    const float below = __double2float_rz(wide);
    return below == wide ? below : __int_as_float(__float_as_int(below) | 1);
  }
}

/// Saturates at 64 bits, where C++ leaves the result undefined.
template <class To, class From>
__device__ To truncated(From x) {
  if (x != x) return 0;
  if (std::is_same_v<To, element::uint64> && x >= From(0x1p63))
    return x >= From(0x1p64) ? To(-1) : To(element::uint64(x));
  if (x >= From(0x1p63)) return To(~0ULL >> 1);
  return To(element::int64(math::at_least(x, From(-0x1p63))));
}

/// Floats round to nearest, integers wrap, and a float becomes an integer by dropping its fraction.
template <class To, class From>
__device__ To stored_as(From x) {
  if constexpr (std::is_same_v<To, element::boolean>) {
    return {x != 0};
  } else if constexpr (std::is_same_v<To, element::float16>) {
    return {to_half_bits(to_odd_float(x))};
  } else if constexpr (std::is_same_v<To, element::bfloat16>) {
    const unsigned bits = __float_as_int(to_odd_float(x));
    return {element::uint16(x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (is_real<From> && !is_real<To>) {
    return truncated<To>(x);
  } else {
    return To(x);
  }
}

/// Two 16-bit floats in a word, the first in its low bits. It needs sm_80.
template <class Half>
__device__ unsigned pair_of(float first, float second) {
  return std::is_same_v<Half, element::float16> ? pack_fp16(first, second)
                                                : pack_bf16(first, second);
}
template <class Half>
__device__ float of_pair(unsigned pair, int position) {
  return value_of(Half{element::uint16(pair >> 16 * position)});
}

template <class To, class From>
__device__ Value<To> convert(From x) {
  return value_of(stored_as<To>(x));
}

/// Each works on 64 bits, and `convert` then wraps the result.
namespace integers {

using Bits = element::uint64;
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, Bits>, Bits, element::int64>;

// clang-format off
template <class T> __device__ bool is_minus_one(T x) { return Wide<T>(x) < 0 && x == T(-1); }
template <class T> __device__ Bits add(T a, T b) { return Bits(a) + Bits(b); }
template <class T> __device__ Bits subtract(T a, T b) { return Bits(a) - Bits(b); }
template <class T> __device__ Bits multiply(T a, T b) { return Bits(a) * Bits(b); }
template <class T> __device__ T minimum(T a, T b) { return b < a ? b : a; }
template <class T> __device__ T maximum(T a, T b) { return a < b ? b : a; }
template <class T> __device__ Bits negate(T x) { return -Bits(x); }
template <class T> __device__ Bits absolute(T x) { return x < T(0) ? -Bits(x) : Bits(x); }
template <class T> __device__ int sign(T x) { return x < T(0) ? -1 : x != T(0); }
template <class T> __device__ T relu(T x) { return maximum(x, T(0)); }
template <class T> __device__ T clip(T x, T low, T high) { return minimum(maximum(x, low), high); }
template <class T> __device__ bool equal(T a, T b) { return a == b; }
template <class T> __device__ bool less(T a, T b) { return a < b; }
template <class T> __device__ bool less_equal(T a, T b) { return a <= b; }
template <class T> __device__ Bits bit_and(T a, T b) { return Bits(a) & Bits(b); }
template <class T> __device__ Bits bit_or(T a, T b) { return Bits(a) | Bits(b); }
template <class T> __device__ Bits bit_xor(T a, T b) { return Bits(a) ^ Bits(b); }
template <class T> __device__ Bits shift_left(T a, T b) { return Bits(b) < 64 ? Bits(a) << b : 0; }
template <class T> __device__ Bits shift_right(T a, T b) { return Bits(b) < 64 ? Bits(Wide<T>(a) >> b) : -Bits(a < T(0)); }
// clang-format on

template <class T>
__device__ Bits divide(T a, T b, const Alarm& alarm) {
  if (b == 0) return alarm.raise(Fault::division_by_zero), 0;
  return is_minus_one(b) ? -Bits(a) : Bits(a / b);
}

template <class T>
__device__ Bits modulo(T a, T b, const Alarm& alarm) {
  if (b == 0) return alarm.raise(Fault::division_by_zero), 0;
  return is_minus_one(b) ? 0 : Bits(a % b);
}

template <class T>
__device__ Bits power(T a, T b) {
  if (b < T(0) && a != 1 && !is_minus_one(a)) return 0;
  Bits result = 1;
  for (Bits base = a, exponent = b; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

}  // namespace integers

/// Whether a sorts before b, with NaN after every number.
template <class T>
__device__ bool precedes(T a, T b) {
  return a < b || (b != b && a == a);
}

/// A list of types, which a template can take apart.
template <class... T>
struct Types {};

}  // namespace tenon::cuda
