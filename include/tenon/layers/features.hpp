// What a layer reads and writes: the features of one sample, or of a pack of samples.
#pragma once

#include "tenon/embed/pack.hpp"
#include "tenon/layers/views.hpp"

namespace tenon::layers::internal {

/// A column of a View, an SArray or a part of a tile. Each built-in layer is written once, on this.
template <class Value_, class Stored = Value_>
struct Features {
  using Value = Value_;

  Stored* data;
  std::ptrdiff_t stride;
  int size;

  TENON_INLINE Value operator[](int feature) const {
    return convert<Value>(data[feature * stride]);
  }
  TENON_INLINE void set(int feature, const Value& value) const {
    data[feature * stride] = convert<Stored>(value);
  }
};

template <class Value, class Matrix>
TENON_INLINE auto column_of(const Matrix& matrix, std::ptrdiff_t sample, int size) {
  return Features<Value, typename Matrix::value_type>{
      matrix.data() + sample * static_cast<std::ptrdiff_t>(matrix.stride(1)),
      static_cast<std::ptrdiff_t>(matrix.stride(0)), size};
}

/// A kernel cannot throw, so a wrong argument there ends the program.
template <class Value, class Matrix>
TENON_INLINE auto checked_column_of(const Matrix& matrix, int sample, int size) {
  if (size > matrix.extent_int(0) || sample < 0 || sample >= matrix.extent_int(1)) {
    Kokkos::abort("tenon: a layer got a View with too few features, or without this sample");
  }
  return column_of<Value>(matrix, sample, size);
}

/// The features of an SArray, whose size is known at compile time, so they can stay in registers.
template <class Stored, int fixed_size>
struct FixedFeatures : Features<Number<Stored>, Stored> {};

template <class Array>
TENON_INLINE auto checked_elements_of(Array& array, int size) {
  if (static_cast<int>(Array::size()) != size) {
    Kokkos::abort("tenon: a layer's size differs from the one in its template arguments");
  }
  using Stored = std::remove_pointer_t<decltype(array.data())>;
  constexpr int fixed_size = Array::size();
  return FixedFeatures<Stored, fixed_size>{{array.data(), 1, fixed_size}};
}

}  // namespace tenon::layers::internal
