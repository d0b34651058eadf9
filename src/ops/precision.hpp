// The types that operators compute in, so that no operand is narrowed before it is used.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// The type that a weighted sum of elements is taken in.
inline ElementType working_type(ElementType type) {
  const bool is_wide = is_float(type) ? bit_width(type) > 32 : bit_width(type) > 16;
  return is_wide ? ElementType::float64 : ElementType::float32;
}

/// A 16-bit float as float32, and anything else as it is.
inline Value widened(const Value& x) {
  return is_float(x.type()) ? cast(x, working_type(x.type())) : x;
}

/// The type of `a` and `b` if they share one, and otherwise the float that holds both.
inline ElementType common_type(ElementType a, ElementType b) {
  if (a == b) return a;
  return working_type(a) == ElementType::float64 ? ElementType::float64 : working_type(b);
}

/// A float as the nearest value that `type` can hold.
inline Value saturated(const Value& x, ElementType type) {
  if (is_float(type)) return cast(x, type);
  return cast(clip(call(Function::round_even, {x}), to_double(lowest_of(type), type),
                   to_double(highest_of(type), type)),
              type);
}

}  // namespace tenon::ops
