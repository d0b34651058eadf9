// The file of this name in tenon/embed, without its PTX. A product is finished when it starts.
#pragma once

#include "ptx.hpp"

namespace tenon::ptx {

using Matrix = const Words*;
inline Matrix matrix_at(const Words* shared) { return shared; }

template <int octets, int octet_step, bool adds>
[[gnu::noinline]] void start_product(float (*sums)[4], const Words& a, Matrix matrix) {
  const Words* column = matrix + threadIdx.x % 32 / 4;
  for (int octet = 0; octet < octets; ++octet, column += octet_step) {
    if (!adds) std::memset(sums[octet], 0, sizeof *sums);
    multiply_tf32(sums[octet], a, column[0].at[threadIdx.x % 4], column[8].at[threadIdx.x % 4]);
  }
}

/// All four warps must come, or the stand-in finds them stuck.
inline void open_products() { stand_in::machine->meet(1 + threadIdx.x / 128, 128); }
inline void close_products() {}
inline void finish_products() {}
template <class T>
void pin(T&) {}
inline void show_writes_to_products() {}

}  // namespace tenon::ptx
