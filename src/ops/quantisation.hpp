// Linear quantisation: a real number is (an integer - zero point) * scale.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// Whether it is one number, whatever its rank.
bool is_single(const Value& x);

/// Input `position` as float32, with one scale and one zero point, which may be omitted.
Value dequantised_input(const Node& node, int position, int scale, int zero);

/// Whole floats as the type of `zero`, which may be empty, with that added.
Value with_zero_point(const Value& steps, const Value& zero, ElementType type);

/// DynamicQuantizeLinear's results.
struct Quantised {
  Value bytes;
  Value scale;
  Value zero;
};
Quantised quantised_by_range(const Value& x);

/// The argument of an operator that takes `Kind::codes`.
struct Codes {
  explicit Codes(const Value& given);

  const WeightFormat* format;  ///< Null for an ordinary tensor of a type that has none.
  Value elements;              ///< In row-major order.
};

}  // namespace tenon::ops
