// The scalar functions on integers, in 64 bits. The caller wraps a result to its type.
#pragma once

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "ir/expression.hpp"

namespace tenon::ir {

inline std::uint64_t integer_power(std::uint64_t base, std::uint64_t exponent) {
  std::uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1U, base *= base) {
    if ((exponent & 1U) != 0) result *= base;
  }
  return result;
}

/// Sums and products wrap, so they are taken on the unsigned bits.
template <Function function, class Integer>
[[gnu::always_inline]] inline std::uint64_t evaluate_integer(Integer a, Integer b, Integer c) {
  const auto bits = [](auto value) { return static_cast<std::uint64_t>(value); };
  const auto is_negative = [](Integer value) { return std::cmp_less(value, 0); };
  if ((function == Function::divide || function == Function::modulo) && b == 0) {
    fail_input("it divides an integer by zero");
  }
  // clang-format off
  switch (function) {
    case Function::add: return bits(a) + bits(b);
    case Function::subtract: return bits(a) - bits(b);
    case Function::multiply: return bits(a) * bits(b);
    case Function::divide: return std::cmp_equal(b, -1) ? -bits(a) : bits(a / b);
    case Function::modulo: return std::cmp_equal(b, -1) ? 0 : bits(a % b);
    case Function::power: return is_negative(b) && a != 1 && !std::cmp_equal(a, -1) ? 0 : integer_power(a, b);
    case Function::minimum: return std::min(a, b);
    case Function::maximum: return std::max(a, b);
    case Function::negate: return -bits(a);
    case Function::absolute: return is_negative(a) ? -bits(a) : bits(a);
    case Function::sign: return is_negative(a) ? bits(-1) : bits(a != 0);
    case Function::relu: return std::max<Integer>(a, 0);
    case Function::clip: return std::min(std::max(a, b), c);
    case Function::select: return a != 0 ? b : c;
    case Function::equal: return bits(a == b);
    case Function::less: return bits(a < b);
    case Function::less_equal: return bits(a <= b);
    case Function::bit_and: return bits(a) & bits(b);
    case Function::bit_or: return bits(a) | bits(b);
    case Function::bit_xor: return bits(a) ^ bits(b);
    case Function::shift_left: return bits(b) < 64 ? bits(a) << bits(b) : 0;
    case Function::shift_right: return bits(b) < 64 ? bits(a >> b) : -bits(is_negative(a));
    default: fail_invalid("{} is not defined for integers", info(function).name);
  }
  // clang-format on
}

}  // namespace tenon::ir
