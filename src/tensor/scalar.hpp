// One element of any type, widened to 64 bits.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "tenon/tensor.hpp"

namespace tenon {

/// Holds a double for the float types, and an int64 for the integers and bool (uint64 keeps its
/// bits). Whoever holds a Scalar knows its element type.
class Scalar {
 public:
  Scalar() = default;
  static Scalar from_real(double value) { return Scalar(std::bit_cast<std::int64_t>(value)); }
  static Scalar from_integer(std::int64_t value) { return Scalar(value); }

  double real() const { return std::bit_cast<double>(bits_); }
  std::int64_t integer() const { return bits_; }

  friend bool operator==(Scalar, Scalar) = default;

 private:
  explicit Scalar(std::int64_t bits) : bits_(bits) {}

  std::int64_t bits_;  // Uninitialised by default, so that arrays of Scalars cost nothing.
};

/// A cast with ONNX's meaning: floats round to nearest, integers wrap, and a float becomes an
/// integer by dropping its fraction.
void convert(Scalar* values, std::int64_t count, ElementType from, ElementType to);
inline Scalar convert(Scalar value, ElementType from, ElementType to) {
  convert(&value, 1, from, to);
  return value;
}
inline Scalar to_scalar(double value, ElementType type) {
  return convert(Scalar::from_real(value), ElementType::float64, type);
}
inline double to_double(Scalar value, ElementType type) {
  return convert(value, type, ElementType::float64).real();
}

/// The extremes of a type, infinite for the floats.
Scalar lowest_of(ElementType type);
Scalar highest_of(ElementType type);

/// Rounds or wraps `count` wide results to what `type` can hold.
void narrow(ElementType type, Scalar* values, std::int64_t count);

/// Elements `offset`, `offset + stride`, ... of an array of `type`.
void load(ElementType type, const void* data, std::int64_t offset, std::int64_t stride,
          std::int64_t count, Scalar* values);
void store(ElementType type, void* data, std::int64_t offset, std::int64_t stride,
           std::int64_t count, const Scalar* values);

template <class Void>
Scalar load(const BasicTensorView<Void>& tensor, std::int64_t offset) {
  Scalar value;
  load(tensor.type, tensor.data, offset, 0, 1, &value);
  return value;
}
inline void store(const TensorView& tensor, std::int64_t offset, Scalar value) {
  store(tensor.type, tensor.data, offset, 0, 1, &value);
}

/// All elements in row-major order, converted.
std::vector<double> to_doubles(const ConstTensorView& tensor);
std::vector<std::int64_t> to_integers(const ConstTensorView& tensor);

/// A tensor of `type` from row-major values.
Tensor tensor_of_reals(ElementType type, const Dims& shape, std::span<const double> values);
Tensor tensor_of_integers(ElementType type, const Dims& shape,
                          std::span<const std::int64_t> values);

}  // namespace tenon
