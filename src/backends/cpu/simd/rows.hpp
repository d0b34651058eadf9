// Rows of elements in memory, which every routine takes.
#pragma once

#include <cstdint>
#include <cstring>

namespace tenon::cpu {

/// Rows of adjacent elements.
template <class T>
struct Rows {
  T* data;
  std::int64_t stride;

  T* operator[](std::int64_t row) const { return data + row * stride; }
  Rows from(std::int64_t row, std::int64_t column) const {
    return {data ? data + row * stride + column : data, stride};
  }
  operator Rows<const T>() const { return {data, stride}; }
};

/// For runs too short to be worth a call of memcpy. The two ranges do not overlap.
template <class T>
inline void copy_few(const T* from, T* to, std::int64_t count) {
  if (count >= 4) {
    for (std::int64_t i = 0; i < count - 4; i += 4) std::memcpy(to + i, from + i, 4 * sizeof(T));
    std::memcpy(to + count - 4, from + count - 4, 4 * sizeof(T));
  } else if (count > 0) {
    to[0] = from[0];
    to[count / 2] = from[count / 2];
    to[count - 1] = from[count - 1];
  }
}

/// Rows of a product go through the registers this many at a time.
inline constexpr int product_rows = 6;

}  // namespace tenon::cpu
