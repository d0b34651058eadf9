// A plain loop in the form that g++ vectorises at -O2: with a fixed count, and no test for overlap.
#pragma once

#include <cstdint>

namespace tenon {

/// Calls `body(i)` for each i in [0, count). No call may read what another one writes.
template <class Body>
[[gnu::always_inline]] inline void vector_loop(std::int64_t count, Body body) {
  constexpr std::int64_t block = 16;
  std::int64_t first = 0;
  for (; first + block <= count; first += block) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
    for (std::int64_t i = 0; i < block; ++i) body(first + i);
  }
  for (; first < count; ++first) body(first);
}

}  // namespace tenon
