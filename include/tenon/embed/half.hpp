// Two samples as a pair of float16. A GPU multiplies and adds both in one instruction. A host
// imitates that, slowly, so that a program can be tried without one.
#pragma once

#include "number.hpp"

namespace tenon::math {

TENON_INLINE std::uint16_t to_half(float x) {
#if defined(__CUDA_ARCH__)
  std::uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#elif defined(__HIP_DEVICE_COMPILE__)
  return with_bits_of<std::uint16_t>(static_cast<_Float16>(x));
#else
  const float magnitude = round_to_format<10, 15>(absolute(x));
  const auto bits = with_bits_of<std::uint32_t>(magnitude);
  const std::uint32_t rest = magnitude < 0x1p-14F  ? static_cast<std::uint32_t>(magnitude * 0x1p24F)
                             : magnitude < 0x1p16F ? (bits >> 13) - ((127 - 15) << 10)
                                                   : 0x7c00 | (bits >> 13 & 0x200);
  return static_cast<std::uint16_t>((with_bits_of<std::uint32_t>(x) >> 16 & 0x8000) | rest);
#endif
}

TENON_INLINE float from_half(std::uint16_t half) {
#if defined(__CUDA_ARCH__)
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
#elif defined(__HIP_DEVICE_COMPILE__)
  return static_cast<float>(with_bits_of<_Float16>(half));
#else
  const std::uint32_t rest = half & 0x7fff;
  const std::uint32_t exponent_shift = rest < 0x7c00 ? 127 - 15 : 255 - 31;
  const float magnitude = rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                                       : with_bits_of<float>((rest << 13) + (exponent_shift << 23));
  return with_bits_of<float>(with_bits_of<std::uint32_t>(magnitude) | (half ^ rest) << 16);
#endif
}

struct HalfPair {
  using Lane = float;
  struct Mask {
    bool first;
    bool second;
  };

  std::uint32_t bits;

  HalfPair() = default;
  TENON_INLINE HalfPair(float first, float second)
      : bits(to_half(first) | std::uint32_t{to_half(second)} << 16) {}
  TENON_INLINE explicit HalfPair(float x) : HalfPair(x, x) {}

  TENON_INLINE float operator[](int lane) const {
    return from_half(static_cast<std::uint16_t>(bits >> 16 * lane));
  }

  // clang-format off
  friend TENON_INLINE HalfPair operator+(HalfPair a, HalfPair b) { return {a[0] + b[0], a[1] + b[1]}; }
  friend TENON_INLINE HalfPair operator-(HalfPair a, HalfPair b) { return {a[0] - b[0], a[1] - b[1]}; }
  friend TENON_INLINE HalfPair operator*(HalfPair a, HalfPair b) { return {a[0] * b[0], a[1] * b[1]}; }
  friend TENON_INLINE HalfPair operator/(HalfPair a, HalfPair b) { return {a[0] / b[0], a[1] / b[1]}; }
  friend TENON_INLINE HalfPair operator-(HalfPair a) { return a.bits ^= 0x80008000, a; }
  friend TENON_INLINE Mask operator<(HalfPair a, HalfPair b) { return {a[0] < b[0], a[1] < b[1]}; }
  friend TENON_INLINE Mask operator<=(HalfPair a, HalfPair b) { return {a[0] <= b[0], a[1] <= b[1]}; }
  friend TENON_INLINE Mask operator==(HalfPair a, HalfPair b) { return {a[0] == b[0], a[1] == b[1]}; }
  // clang-format on
};

template <>
inline constexpr int lane_count<HalfPair> = 2;
template <>
inline constexpr double exact_limit<HalfPair> = 2048;

TENON_INLINE float number_in(HalfPair x, int lane) { return x[lane]; }

TENON_INLINE HalfPair where(HalfPair::Mask condition, HalfPair yes, HalfPair no) {
  const std::uint32_t chosen =
      (condition.first ? 0xffffU : 0) | (condition.second ? 0xffff0000U : 0);
  yes.bits = (yes.bits & chosen) | (no.bits & ~chosen);
  return yes;
}

TENON_INLINE void copy_lane(HalfPair& target, const HalfPair& source, int lane) {
  target = where({lane == 0, lane == 1}, source, target);
}

TENON_INLINE HalfPair mul_add(HalfPair a, HalfPair b, HalfPair c) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 530
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c.bits) : "r"(a.bits), "r"(b.bits));
  return c;
#elif defined(__HIP_DEVICE_COMPILE__)
  using Native = _Float16 __attribute__((ext_vector_type(2)));
  return with_bits_of<HalfPair>(with_bits_of<Native>(a) * with_bits_of<Native>(b) +
                                with_bits_of<Native>(c));
#else
  return {a[0] * b[0] + c[0], a[1] * b[1] + c[1]};
#endif
}

template <class Function, class... More>
TENON_INLINE HalfPair each_lane(Function function, HalfPair x, More... more) {
  return {function(x[0], more[0]...), function(x[1], more[1]...)};
}

TENON_INLINE HalfPair at_least(HalfPair x, HalfPair limit) { return where(x < limit, limit, x); }
TENON_INLINE HalfPair at_most(HalfPair x, HalfPair limit) { return where(limit < x, limit, x); }

// These are computed in float and rounded once: their steps need more than float16's range.
#define TENON_IN_FLOAT(name) \
  TENON_INLINE HalfPair name(HalfPair x) { return {name(x[0]), name(x[1])}; }
TENON_IN_FLOAT(absolute)
TENON_IN_FLOAT(square_root)
TENON_IN_FLOAT(round_down)
TENON_IN_FLOAT(round_up)
TENON_IN_FLOAT(round_even)
TENON_IN_FLOAT(exp)
TENON_IN_FLOAT(exp_flushed)
TENON_IN_FLOAT(expm1_nonpositive)
TENON_IN_FLOAT(log)
TENON_IN_FLOAT(log1p_unit)
TENON_IN_FLOAT(tanh)
TENON_IN_FLOAT(erf)
TENON_IN_FLOAT(sigmoid)
TENON_IN_FLOAT(silu)
TENON_IN_FLOAT(mish)
TENON_IN_FLOAT(gelu)
TENON_IN_FLOAT(gelu_tanh)
TENON_IN_FLOAT(sin)
TENON_IN_FLOAT(cos)
TENON_IN_FLOAT(tan)
TENON_IN_FLOAT(asin)
TENON_IN_FLOAT(acos)
TENON_IN_FLOAT(atan)
TENON_IN_FLOAT(sinh)
TENON_IN_FLOAT(cosh)
TENON_IN_FLOAT(asinh)
TENON_IN_FLOAT(acosh)
TENON_IN_FLOAT(atanh)
#undef TENON_IN_FLOAT
TENON_INLINE HalfPair power(HalfPair x, HalfPair y) {
  return {power(x[0], y[0]), power(x[1], y[1])};
}

}  // namespace tenon::math
