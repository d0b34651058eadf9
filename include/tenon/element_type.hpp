// The types of tensor elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

namespace tenon {

/// The values are those of ONNX's TensorProto.DataType. Types without a name here keep their
/// number, so that an error can say what a model asked for.
enum class ElementType : std::uint8_t {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  text = 8,  ///< Strings. No kernel computes with them, so `is_supported` is false.
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  // The narrow types. A Tensor has one element in each byte, in its lowest bits.
  float8_e4m3fn = 17,
  float8_e4m3fnuz = 18,
  float8_e5m2 = 19,
  float8_e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4_e2m1fn = 23,
  float8_e8m0fnu = 24,
  uint2 = 25,
  int2 = 26,
  float6_e2m3fn = 27,
  float6_e3m2fn = 28,
};

/// NumPy's name for the type: "float32", "bool", "bfloat16".
std::string to_string(ElementType type);

int bit_width(ElementType type);
bool is_supported(ElementType type);
/// Such a type is only cast, quantised and moved, so `is_supported` is false.
inline bool is_narrow(ElementType type) {
  return type >= ElementType::float8_e4m3fn && type <= ElementType::float6_e3m2fn;
}
bool is_float(ElementType type);
bool is_signed(ElementType type);
inline bool is_integer(ElementType type) { return !is_float(type) && type != ElementType::boolean; }
inline std::size_t byte_width(ElementType type) { return (bit_width(type) + 7) / 8; }

template <class T>
constexpr ElementType element_type_of() {
  using enum ElementType;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "not a tensor element type");
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  }
}

}  // namespace tenon
