#include "tenon/element_type.hpp"

#include <array>

#include "base/text.hpp"

namespace tenon {
namespace {

enum class Family { other, floating, signed_integer, unsigned_integer };

struct TypeRow {
  const char* name;
  int bits;
  Family family;  // `other` marks a type that Tenon can name but not compute with.
};

// In the order of TensorProto.DataType.
constexpr auto rows = std::to_array<TypeRow>({
    {"undefined", 0, Family::other},
    {"float32", 32, Family::floating},
    {"uint8", 8, Family::unsigned_integer},
    {"int8", 8, Family::signed_integer},
    {"uint16", 16, Family::unsigned_integer},
    {"int16", 16, Family::signed_integer},
    {"int32", 32, Family::signed_integer},
    {"int64", 64, Family::signed_integer},
    {"string", 0, Family::other},
    {"bool", 8, Family::unsigned_integer},
    {"float16", 16, Family::floating},
    {"float64", 64, Family::floating},
    {"uint32", 32, Family::unsigned_integer},
    {"uint64", 64, Family::unsigned_integer},
    {"complex64", 64, Family::other},
    {"complex128", 128, Family::other},
    {"bfloat16", 16, Family::floating},
    {"float8_e4m3fn", 8, Family::other},
    {"float8_e4m3fnuz", 8, Family::other},
    {"float8_e5m2", 8, Family::other},
    {"float8_e5m2fnuz", 8, Family::other},
    {"uint4", 4, Family::other},
    {"int4", 4, Family::other},
    {"float4_e2m1fn", 4, Family::other},
    {"float8_e8m0fnu", 8, Family::other},
    {"uint2", 2, Family::other},
    {"int2", 2, Family::other},
    {"float6_e2m3fn", 6, Family::other},
    {"float6_e3m2fn", 6, Family::other},
});

const TypeRow& row(ElementType type) {
  const auto code = static_cast<std::size_t>(type);
  return rows[code < rows.size() ? code : 0];
}

}  // namespace

std::string to_string(ElementType type) {
  const auto code = static_cast<std::size_t>(type);
  return code < rows.size() ? rows[code].name : formatted("type {}", code);
}

int bit_width(ElementType type) { return row(type).bits; }
bool is_supported(ElementType type) { return row(type).family != Family::other; }
bool is_float(ElementType type) { return row(type).family == Family::floating; }
bool is_signed(ElementType type) { return row(type).family != Family::unsigned_integer; }

}  // namespace tenon
