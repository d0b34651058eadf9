// The weights of interpolation, for resizing and for sampling.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// The weight of a sample at a signed distance.
inline Value linear_weight(const Value& distance) { return maximum(1 - absolute(distance), 0); }

/// Keys' cubic convolution kernel, whose slope at distance 1 is `a`.
inline Value cubic_weight(const Value& distance, double a) {
  const Value d = absolute(distance);
  const Value inner = ((a + 2) * d - (a + 3)) * d * d + 1;
  const Value outer = (((d - 5) * d + 8) * d - 4) * a;
  return select(d <= 1, inner, select(d < 2, outer, 0));
}

/// The type that a weighted sum of elements is taken in.
inline ElementType working_type(ElementType type) {
  const bool is_wide = is_float(type) ? bit_width(type) > 32 : bit_width(type) > 16;
  return is_wide ? ElementType::float64 : ElementType::float32;
}

/// A float as the nearest value that `type` can hold.
inline Value saturated(const Value& x, ElementType type) {
  if (is_float(type)) return cast(x, type);
  return cast(clip(call(Function::round_even, {x}), to_double(lowest_of(type), type),
                   to_double(highest_of(type), type)),
              type);
}

}  // namespace tenon::ops
