// Integer arithmetic on sizes: checked for overflow, and rounded in a stated direction.
#pragma once

#include <cstdint>

#include "base/text.hpp"

namespace tenon {

using std::int64_t;
using std::size_t;

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail_invalid("the size {} + {} overflows", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_invalid("the size {} * {} overflows", a, b);
  return product;
}

/// Rounds towards minus infinity. A quotient by zero is zero, as an empty tensor needs.
inline int64_t floor_divide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// For a >= 0 and b > 0.
constexpr int64_t ceil_divide(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_divide(a, multiple) * multiple;
}

}  // namespace tenon
