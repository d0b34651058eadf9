// PONNI's pair of float16 and its mask, over tenon::math::HalfPair.
#pragma once

#include <Kokkos_Core.hpp>

#include "tenon/embed/half.hpp"

namespace ponni {
namespace detail {
namespace math = ::tenon::math;
}

#define TENON_STATIC TENON_INLINE static

// clang-format off
struct TwoMask {
  std::uint8_t bits = 0;

  TENON_STATIC TwoMask from_bools(bool low, bool high) { return {static_cast<std::uint8_t>(low + 2 * high)}; }
  TENON_STATIC TwoMask splat(bool both) { return from_bools(both, both); }
  TENON_INLINE bool low() const { return bits % 2 == 1; }
  TENON_INLINE bool high() const { return bits >= 2; }

  TENON_STATIC TwoMask logical_and(TwoMask a, TwoMask b) { return a.bits &= b.bits, a; }
  TENON_STATIC TwoMask logical_or(TwoMask a, TwoMask b) { return a.bits |= b.bits, a; }
  TENON_STATIC TwoMask logical_xor(TwoMask a, TwoMask b) { return a.bits ^= b.bits, a; }
  TENON_STATIC TwoMask logical_not(TwoMask a) { return logical_xor(a, splat(true)); }
  TENON_STATIC TwoMask equal(TwoMask a, TwoMask b) { return logical_not(logical_xor(a, b)); }
};

struct TwoHalf {
  using half_type = Kokkos::Experimental::half_t;
  using Pair = detail::math::HalfPair;

  Pair pair;

  TENON_STATIC TwoHalf from_floats(float low, float high) { return {Pair(low, high)}; }
  TENON_STATIC TwoHalf from_halves(half_type low, half_type high) { return from_floats(float(low), float(high)); }
  TENON_STATIC TwoHalf splat(half_type both) { return from_halves(both, both); }
  TENON_STATIC TwoHalf zero() { return {Pair(0)}; }
  TENON_INLINE float low() const { return pair[0]; }
  TENON_INLINE float high() const { return pair[1]; }

  friend TENON_INLINE TwoHalf operator+(TwoHalf a, TwoHalf b) { return {a.pair + b.pair}; }
  friend TENON_INLINE TwoHalf operator-(TwoHalf a, TwoHalf b) { return {a.pair - b.pair}; }
  friend TENON_INLINE TwoHalf operator*(TwoHalf a, TwoHalf b) { return {a.pair * b.pair}; }
  friend TENON_INLINE TwoHalf operator/(TwoHalf a, TwoHalf b) { return {a.pair / b.pair}; }
  TENON_STATIC TwoHalf fma(TwoHalf a, TwoHalf b, TwoHalf c) { return {mul_add(a.pair, b.pair, c.pair)}; }

  TENON_STATIC TwoMask equal(TwoHalf a, TwoHalf b) { return mask_of(a.pair == b.pair); }
  TENON_STATIC TwoMask less(TwoHalf a, TwoHalf b) { return mask_of(a.pair < b.pair); }
  TENON_STATIC TwoMask less_or_equal(TwoHalf a, TwoHalf b) { return mask_of(a.pair <= b.pair); }
  TENON_STATIC TwoMask greater(TwoHalf a, TwoHalf b) { return less(b, a); }
  TENON_STATIC TwoMask greater_or_equal(TwoHalf a, TwoHalf b) { return less_or_equal(b, a); }
  TENON_STATIC TwoHalf select(TwoMask mask, TwoHalf yes, TwoHalf no) { return {where({mask.low(), mask.high()}, yes.pair, no.pair)}; }

  /// Tests the bits, since -ffast-math assumes that there is no NaN.
  TENON_STATIC TwoMask is_nan(TwoHalf x) { return TwoMask::from_bools((x.pair.bits & 0x7fff) > 0x7c00, (x.pair.bits >> 16 & 0x7fff) > 0x7c00); }
  TENON_STATIC TwoMask is_inf(TwoHalf x, bool negative, bool positive) {
    const auto test = [=](std::uint32_t bits) { return (negative && bits == 0xfc00) || (positive && bits == 0x7c00); };
    return TwoMask::from_bools(test(x.pair.bits & 0xffff), test(x.pair.bits >> 16));
  }

// Each is computed in float, on the lane `x`, and rounded once.
#define TENON_EACH_LANE(expression) \
  { return {each_lane([=](float x) { namespace m = detail::math; return expression; }, both.pair)}; }
#define TENON_UNARY(name, formula) TENON_STATIC TwoHalf name(TwoHalf both) TENON_EACH_LANE(m::formula(x))
  TENON_UNARY(abs, absolute) TENON_UNARY(sqrt, square_root) TENON_UNARY(exp, exp) TENON_UNARY(log, log)
  TENON_UNARY(ceil, round_up) TENON_UNARY(floor, round_down) TENON_UNARY(round, round_even)
  TENON_UNARY(sin, sin) TENON_UNARY(cos, cos) TENON_UNARY(tan, tan)
  TENON_UNARY(asin, asin) TENON_UNARY(acos, acos) TENON_UNARY(atan, atan)
  TENON_UNARY(sinh, sinh) TENON_UNARY(cosh, cosh) TENON_UNARY(tanh, tanh)
  TENON_UNARY(asinh, asinh) TENON_UNARY(acosh, acosh) TENON_UNARY(atanh, atanh)
  TENON_UNARY(erf, erf) TENON_UNARY(relu, relu) TENON_UNARY(sigmoid, sigmoid) TENON_UNARY(silu, silu)
  TENON_UNARY(softplus, softplus) TENON_UNARY(softsign, softsign)
  TENON_UNARY(hard_swish, hard_swish) TENON_UNARY(mish, mish)
  TENON_STATIC TwoHalf reciprocal(TwoHalf both) TENON_EACH_LANE(m::divide(1.F, x))
  TENON_STATIC TwoHalf leaky_relu(TwoHalf both, float slope) TENON_EACH_LANE(m::leaky_relu(x, slope))
  TENON_STATIC TwoHalf thresholded_relu(TwoHalf both, float limit) TENON_EACH_LANE(m::where(x <= limit, 0.F, x))
  TENON_STATIC TwoHalf elu(TwoHalf both, float alpha) TENON_EACH_LANE(m::elu(x, alpha))
  TENON_STATIC TwoHalf celu(TwoHalf both, float alpha) TENON_EACH_LANE(x > 0 ? x : alpha * (m::exp(x / alpha) - 1))
  TENON_STATIC TwoHalf selu(TwoHalf both, float alpha, float gamma) TENON_EACH_LANE(gamma * m::elu(x, alpha))
  TENON_STATIC TwoHalf gelu(TwoHalf both, bool approximate) TENON_EACH_LANE(approximate ? m::gelu_tanh(x) : m::gelu(x))
  TENON_STATIC TwoHalf hard_sigmoid(TwoHalf both, float alpha, float beta) TENON_EACH_LANE(m::hard_sigmoid(x, alpha, beta))
#undef TENON_UNARY
#undef TENON_EACH_LANE

  /// Either zero gives +0.
  TENON_STATIC TwoHalf sign(TwoHalf x) { return select(equal(x, zero()), zero(), {detail::math::sign(x.pair)}); }
  TENON_STATIC TwoHalf prelu(TwoHalf x, TwoHalf slope) { return {detail::math::leaky_relu(x.pair, slope.pair)}; }
  TENON_STATIC TwoHalf pow(TwoHalf a, TwoHalf b) { return {detail::math::power(a.pair, b.pair)}; }
  TENON_STATIC TwoHalf minimum(TwoHalf a, TwoHalf b) { return {detail::math::minimum(a.pair, b.pair)}; }
  TENON_STATIC TwoHalf maximum(TwoHalf a, TwoHalf b) { return {detail::math::maximum(a.pair, b.pair)}; }

 private:
  TENON_STATIC TwoMask mask_of(Pair::Mask mask) { return TwoMask::from_bools(mask.first, mask.second); }
};
// clang-format on

#undef TENON_STATIC

}  // namespace ponni
