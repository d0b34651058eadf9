// Turns rows of features into lanes of samples and back, where the compiler can shuffle vectors.
#pragma once

#include "vector.hpp"

#if TENON_VECTOR_BYTES > 0 && (defined(__clang__) || __GNUC__ >= 12)
#define TENON_TRANSPOSES_ROWS

namespace tenon::embed {

/// Transposes four floats at each `from(i)` into four at each `to(i)`.
template <class From, class To>
TENON_INLINE void transpose_square(From from, To to) {
  typedef float Four __attribute__((vector_size(16)));
  Four v[4];
  TENON_UNROLL
  for (int i = 0; i < 4; ++i) memcpy(v + i, from(i), sizeof(Four));
  const auto low = [](Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  const Four mixed[] = {low(v[0], v[2]), low(v[1], v[3]), high(v[0], v[2]), high(v[1], v[3])};
  TENON_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Four column = i % 2 == 0 ? low(mixed[i], mixed[i + 1]) : high(mixed[i - 1], mixed[i]);
    memcpy(to(i), &column, sizeof column);
  }
}

/// Covers a tile with squares of four lanes and four features, of which the last may overlap.
template <int lanes, int features, class Body>
TENON_INLINE void for_each_square(Body body) {
  // A cache line of lanes is finished before the next begins.
  constexpr int line = lanes % 16 == 0 ? 16 : 4;
  for (int first = 0; first < lanes; first += line) {
    for (int f = 0; f < features; f += 4) {
      TENON_UNROLL
      for (int i = 0; i < line; i += 4) body(first + i, f + 4 < features ? f : features - 4);
    }
  }
}

}  // namespace tenon::embed
#endif
