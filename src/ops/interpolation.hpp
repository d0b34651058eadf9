// The weights of interpolation, for resizing and for sampling.
#pragma once

#include "ops/precision.hpp"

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

}  // namespace tenon::ops
