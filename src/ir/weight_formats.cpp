#include "ir/weight_formats.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tenon::ir {
namespace {

template <unsigned sign_bit>
float integer_value(unsigned code) {
  return static_cast<float>(code ^ sign_bit) - static_cast<float>(sign_bit);
}

/// Which codes of a small float are not numbers.
enum class Specials { none, nan_at_top, nan_at_minus_zero, ieee };

template <int exponent_bits, int fraction_bits, int bias, Specials specials>
float small_float(unsigned code) {
  constexpr unsigned sign_bit = 1U << (exponent_bits + fraction_bits);
  constexpr unsigned one = 1U << fraction_bits;
  const unsigned size = code % sign_bit;
  const float sign = code < sign_bit ? 1 : -1;
  if (specials == Specials::nan_at_top && size == sign_bit - 1) return NAN;
  if (specials == Specials::nan_at_minus_zero && code == sign_bit) return NAN;
  if (specials == Specials::ieee && size >= sign_bit - one)
    return size % one == 0 ? sign * INFINITY : NAN;
  const int exponent = static_cast<int>(std::max(size / one, 1U)) - bias - fraction_bits;
  return sign * std::ldexp(static_cast<float>(size < one ? size : one + size % one), exponent);
}

/// The quantiles of a normal distribution, from the QLoRA paper.
float nf4_value(unsigned code) {
  static constexpr std::array values{-1.0F,
                                     -0.6961928009986877F,
                                     -0.5250730514526367F,
                                     -0.39491748809814453F,
                                     -0.28444138169288635F,
                                     -0.18477343022823334F,
                                     -0.09105003625154495F,
                                     0.0F,
                                     0.07958029955625534F,
                                     0.16093020141124725F,
                                     0.24611230194568634F,
                                     0.33791524171829224F,
                                     0.44070982933044434F,
                                     0.5626170039176941F,
                                     0.7229568362236023F,
                                     1.0F};
  return values[code];
}

float fp4_value(unsigned code) {
  static constexpr std::array<float, 8> twelfths{0, 0.0625, 8, 12, 4, 6, 2, 3};
  return (code < 8 ? 1.0F : -1.0F) * twelfths[code % 8] / 12;
}

using Decoding = WeightFormat::Decoding;

constexpr auto format_rows = std::to_array<WeightFormat>({
    {"nf4", ElementType::undefined, 4, Decoding::table, nf4_value},
    {"fp4", ElementType::undefined, 4, Decoding::table, fp4_value},
    {"float16", ElementType::float16, 16, Decoding::float16, nullptr},
    {"bfloat16", ElementType::bfloat16, 16, Decoding::bfloat16, nullptr},
    {"uint8", ElementType::uint8, 8, Decoding::integer, integer_value<0>},
    {"uint4", ElementType::uint4, 4, Decoding::integer, integer_value<0>},
    {"uint2", ElementType::uint2, 2, Decoding::integer, integer_value<0>},
    {"int8", ElementType::int8, 8, Decoding::integer, integer_value<128>, 128},
    {"int4", ElementType::int4, 4, Decoding::integer, integer_value<8>, 8},
    {"int2", ElementType::int2, 2, Decoding::integer, integer_value<2>, 2},
    {"float8_e4m3fn", ElementType::float8_e4m3fn, 8, Decoding::table,
     small_float<4, 3, 7, Specials::nan_at_top>},
    {"float8_e4m3fnuz", ElementType::float8_e4m3fnuz, 8, Decoding::table,
     small_float<4, 3, 8, Specials::nan_at_minus_zero>},
    {"float8_e5m2", ElementType::float8_e5m2, 8, Decoding::table,
     small_float<5, 2, 15, Specials::ieee>},
    {"float8_e5m2fnuz", ElementType::float8_e5m2fnuz, 8, Decoding::table,
     small_float<5, 2, 16, Specials::nan_at_minus_zero>},
    {"float4_e2m1fn", ElementType::float4_e2m1fn, 4, Decoding::table,
     small_float<2, 1, 1, Specials::none>},
});

}  // namespace

std::span<const WeightFormat> weight_formats() { return format_rows; }

const WeightFormat* format_of(ElementType type) {
  for (const WeightFormat& format : format_rows) {
    if (format.type == type && type != ElementType::undefined) return &format;
  }
  return nullptr;
}

const WeightFormat& unsigned_format(int bits) {
  return *std::ranges::find_if(format_rows, [&](const WeightFormat& row) {
    return row.bits == bits && row.decoding == Decoding::integer && row.sign_bit == 0;
  });
}

const WeightFormat& nf4_format() { return format_rows[0]; }
const WeightFormat& fp4_format() { return format_rows[1]; }

}  // namespace tenon::ir
