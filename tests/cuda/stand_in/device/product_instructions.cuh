// The file of this name in the CUDA back end, without its PTX. A copy leaves NaN until it is waited
// for, and tensor cores round their sums towards zero, as real ones do.
#pragma once

#include "instructions.cuh"

namespace stand_in {

/// One thread's copies that have not arrived.
struct Copies {
  static constexpr unsigned capacity = 512;
  struct {
    void* target;
    const void* source;
    int count;
    unsigned group;
  } ring[capacity];
  unsigned first, last, group;
};
static Copies copies[512];

inline float tf32_in(unsigned bits) { return bits_as<float>(bits & 0xFFFFE000); }
inline float fp16_in(unsigned pair, int i) {
  return bits_as<_Float16>(std::uint16_t(pair >> 16 * i));
}
inline float bf16_in(unsigned pair, int i) { return bits_as<float>(pair >> 16 * i << 16); }

/// Each register holds `packed` neighbours along the depth, which `number(bits, i)` takes out.
template <int packed, class Number>
void mma(float* sums, const unsigned (&a)[4], const unsigned (&b)[2], Number number) {
  struct Lane {
    float a[4][packed], b[2][packed];
  } own;
  for (int i = 0; i < packed; ++i) {
    for (int r = 0; r < 4; ++r) own.a[r][i] = number(a[r], i);
    for (int r = 0; r < 2; ++r) own.b[r][i] = number(b[r], i);
  }
  exchange(own, [&](auto all) {
    for (int c = 0; c < 4; ++c) {
      double sum = sums[c];
      for (int t = 0; t < 4; ++t) {
        const Lane& row = all(threadIdx.x % 32 / 4 * 4 + t);
        const Lane& column = all((threadIdx.x % 4 * 2 + c % 2) * 4 + t);
        for (int k = 0; k < 2 * packed; ++k)
          sum +=
              double(row.a[k / packed * 2 + c / 2][k % packed]) * column.b[k / packed][k % packed];
      }
      sums[c] = std::isinf(float(sum)) ? float(sum) : __double2float_rz(sum);
    }
    return 0;
  });
}

}  // namespace stand_in

namespace tenon::cuda {

template <int count>
void start_copy(void* target, const void* source, bool exists) {
  stand_in::Copies& own = stand_in::copies[threadIdx.x];
  const auto addresses = std::uintptr_t(target) | std::uintptr_t(exists ? source : nullptr);
  if (addresses % (4 * count) != 0 || own.last - own.first == own.capacity) __builtin_trap();
  own.ring[own.last++ % own.capacity] = {target, exists ? source : nullptr, count, own.group};
  std::memset(target, 0xFF, 4 * count);
}

inline void commit_copies() { ++stand_in::copies[threadIdx.x].group; }

template <int latest>
void wait_for_copies() {
  for (stand_in::Copies& own = stand_in::copies[threadIdx.x]; own.first != own.last; ++own.first) {
    const auto& copy = own.ring[own.first % own.capacity];
    if (own.group - copy.group <= latest) break;
    std::memset(copy.target, 0, 4 * copy.count);
    if (copy.source) std::memcpy(copy.target, copy.source, 4 * copy.count);
  }
}

inline void mma_tf32(float* sums, const unsigned (&a)[4], const unsigned (&b)[2]) {
  stand_in::mma<1>(sums, a, b, [](unsigned bits, int) { return stand_in::tf32_in(bits); });
}
inline void mma_fp16(float* sums, const unsigned (&a)[4], const unsigned (&b)[2]) {
  stand_in::mma<2>(sums, a, b, stand_in::fp16_in);
}
inline void mma_bf16(float* sums, const unsigned (&a)[4], const unsigned (&b)[2]) {
  stand_in::mma<2>(sums, a, b, stand_in::bf16_in);
}

inline void mma_fp64(double (&sums)[4], const double (&a)[2], double b) {
  struct Lane {
    double a[2], b;
  };
  stand_in::exchange(Lane{{a[0], a[1]}, b}, [&](auto all) {
    for (int c = 0; c < 4; ++c) {
      for (int k = 0; k < 4; ++k) {
        sums[c] = std::fma(all(threadIdx.x % 32 / 4 * 4 + k).a[c / 2],
                           all((threadIdx.x % 4 * 2 + c % 2) * 4 + k).b, sums[c]);
      }
    }
    return 0;
  });
}

inline void show_writes_to_warpgroup_products() {}
inline void begin_warpgroup_products() {}
inline void end_warpgroup_products() {}
template <class Values>
void hold_in_registers(Values&) {}

inline void warpgroup_mma_tf32(float* sums, const unsigned (&a)[4], const float* tile, int offset,
                               bool adds) {
  if (!adds) std::memset(sums, 0, 32 * sizeof(float));
  for (int fragment = 0; fragment < 8; ++fragment) {
    const auto b = [&](int k) {
      const auto address =
          std::uintptr_t(tile + offset + (8 * fragment + threadIdx.x % 32 / 4) * 32 + k);
      return *reinterpret_cast<const unsigned*>(address ^ (address >> 3 & 0x70));
    };
    mma_tf32(sums + 4 * fragment, a, {b(threadIdx.x % 4), b(threadIdx.x % 4 + 4)});
  }
}

}  // namespace tenon::cuda
