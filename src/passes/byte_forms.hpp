// The nodes that turn floats into bytes and back, with one scale and one zero point.
#pragma once

#include "passes/rewrite.hpp"

namespace tenon::passes {

/// A real number is (a uint8 - zero) * scale. The scale is finite and above zero.
struct ByteScale {
  float scale;
  int zero;

  friend bool operator==(const ByteScale&, const ByteScale&) = default;
};

struct Scaled {
  Value x;
  ByteScale by;
  /// Whether nothing else reads x, nor any step between it and the value that was matched.
  bool is_private;
};

Value to_bytes(const Value& reals, ByteScale by);
Value to_reals(const Value& bytes, ByteScale by);

/// The floats that a QuantizeLinear makes these bytes of. For int8, the zero point is that of the
/// uint8 which are 128 more.
std::optional<Scaled> as_quantised(const Site& site, const Value& bytes);
/// The arguments of `to_reals`.
std::optional<Scaled> as_dequantised(const Site& site, const Value& reals);

/// x, if `reals` is x quantised and dequantised, and x had only such values already. Quantisers put
/// that pair after every reshape and transposition.
Value before_second_rounding(const Site& site, const Value& reals);

/// The floats that a cast to bytes reads, if they are whole and in range, or NaN.
Value saturated_floats(const Value& bytes);

}  // namespace tenon::passes
