// The forms in which a model may store a weight in fewer bits than a float32.
#pragma once

#include <cstdint>
#include <span>

#include "tenon/element_type.hpp"

namespace tenon::ir {

/// A weight is (the value of its code - a zero point) * a scale. Codes of fewer than 8 bits are
/// packed into bytes, the lowest bits first.
struct WeightFormat {
  /// How a code gives its value. Each back end has one routine for each of these.
  enum class Decoding { integer, table, float16, bfloat16 };

  const char* name;
  ElementType type;  ///< Undefined if ONNX has no such type.
  int bits;
  Decoding decoding;
  /// Null for the 16-bit floats, which are elements like any other.
  float (*value)(unsigned code);
  /// For two's complement, the bit that turns a code into its value + this number.
  unsigned sign_bit = 0;
};

std::span<const WeightFormat> weight_formats();
/// Null if there is none.
const WeightFormat* format_of(ElementType type);
const WeightFormat& unsigned_format(int bits);
/// The two formats of bitsandbytes.
const WeightFormat& nf4_format();
const WeightFormat& fp4_format();

/// The code at a position of a contiguous array.
inline unsigned code_at(const void* codes, int bits, std::int64_t position) {
  if (bits == 16) return static_cast<const std::uint16_t*>(codes)[position];
  const std::int64_t bit = position * bits;
  return static_cast<const std::uint8_t*>(codes)[bit >> 3] >> (bit & 7) & ((1U << bits) - 1);
}

}  // namespace tenon::ir
