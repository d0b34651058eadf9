// The file of this name in tenon/embed, without its PTX. Fragments are as the PTX manual draws
// them.
#pragma once

#include "lanes.hpp"

#define TENON_DEVICE inline
#define TENON_UNROLL_BY(count)

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }

namespace tenon::ptx {

using Word = std::uint32_t;
using stand_in::bits_as;

struct alignas(16) Words {
  Word at[4];
};

/// `value(word, i)` is element i of the `width` in a word. Like the hardware, it rounds to zero.
template <int width, class Decode>
[[gnu::noinline]] void multiply(float (&totals)[4], const Words& a, Word b0, Word b1,
                                Decode value) {
  struct Given {
    float a[4][width];
    float b[2][width];
  } own;
  for (int i = 0; i < width; ++i) {
    for (int word = 0; word < 4; ++word) own.a[word][i] = value(a.at[word], i);
    own.b[0][i] = value(b0, i);
    own.b[1][i] = value(b1, i);
  }
  const int lane = threadIdx.x % 32;
  stand_in::exchange(own, [&](auto all) {
    for (int result = 0; result < 4; ++result) {
      const int column = 2 * (lane % 4) + result % 2;
      double sum = totals[result];
      for (int k = 0; k < 8 * width; ++k) {
        const int member = k / width % 4;
        const int half = k / (4 * width);
        sum += double{all(lane / 4 * 4 + member).a[2 * half + result / 2][k % width]} *
               all(4 * column + member).b[half][k % width];
      }
      totals[result] = __double2float_rz(sum);
    }
    return 0;
  });
}

inline void multiply_tf32(float (&totals)[4], const Words& a, Word b0, Word b1) {
  multiply<1>(totals, a, b0, b1, [](Word x, int) { return bits_as<float>(x & 0xffffe000); });
}
inline void multiply_fp16(float (&totals)[4], const Words& a, Word b0, Word b1) {
  multiply<2>(totals, a, b0, b1,
              [](Word x, int i) { return float(bits_as<_Float16>(x >> 16 * i)); });
}
inline void multiply_bf16(float (&totals)[4], const Words& a, Word b0, Word b1) {
  multiply<2>(totals, a, b0, b1, [](Word x, int i) { return bits_as<float>(x >> 16 * i << 16); });
}

[[gnu::noinline]] inline void multiply_fp64(double (&totals)[4], const double (&a)[4], double b0,
                                            double b1) {
  struct Given {
    double a[4], b[2];
  };
  const int lane = threadIdx.x % 32;
  stand_in::exchange(Given{{a[0], a[1], a[2], a[3]}, {b0, b1}}, [&](auto all) {
    for (int result = 0; result < 4; ++result) {
      const int column = 2 * (lane % 4) + result % 2;
      for (int k = 0; k < 8; ++k) {
        totals[result] = std::fma(all(lane / 4 * 4 + k % 4).a[k / 4 * 2 + result / 2],
                                  all(4 * column + k % 4).b[k / 4], totals[result]);
      }
    }
    return 0;
  });
}

inline Word without_bits(float x, int dropped) {
  const Word bits = x == x ? bits_as<Word>(x) + (1U << (dropped - 1)) : 0x7fffffff;
  return bits >> dropped << dropped;
}

// clang-format off
inline Word to_tf32(float x) { return without_bits(x, 13); }
inline Word to_fp16_pair(float low, float high) { return bits_as<std::uint16_t>(_Float16(low)) | Word{bits_as<std::uint16_t>(_Float16(high))} << 16; }
inline Word to_bf16_pair(float low, float high) { return without_bits(low, 16) >> 16 | without_bits(high, 16); }

inline float reciprocal(float x) { return 1 / x; }
inline double rough_reciprocal(double x) { return bits_as<double>(bits_as<std::uint64_t>(1 / x) >> 32 << 32); }
inline float exp2(float x) { return std::exp2(x); }
inline float rough_tanh(float x) { return bits_as<float>(to_tf32(std::tanh(x))); }
inline float minimum(float a, float b) { return a < b || a != a ? a : b; }
inline float maximum(float a, float b) { return a > b || a != a ? a : b; }
inline float clamp_magnitude(float x, float limit) { return minimum(maximum(x, -limit), limit); }

inline void keep_order() {}
inline void add_now(float& total, float x) { total += x; }
inline void prefetch(const void*) {}
inline void start_copy(Words* shared, const Words* global) { *shared = *global; }
inline void finish_copies() {}
// clang-format on

/// The window holds NaN until someone waits for it.
static struct {
  Words* shared;
  const Words* global;
  int count;
} pending;

inline void make_signal(Words* signal) { signal->at[0] = 0; }

inline void start_bulk_copy(Words* shared, const Words* global, int count, Words* /*signal*/) {
  std::memset(shared, 0xff, count * sizeof(Words));
  pending = {shared, global, count};
}

inline void wait_for_end_of(int phase, Words* signal) {
  while (signal->at[0] == Word(phase)) {
    if (pending.count == 0) {
      stand_in::machine->pause();
      continue;
    }
    std::memcpy(pending.shared, pending.global, std::exchange(pending.count, 0) * sizeof(Words));
    signal->at[0] ^= 1;
  }
}

}  // namespace tenon::ptx
