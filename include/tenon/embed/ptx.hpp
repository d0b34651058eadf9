// The instructions of NVIDIA GPUs that C++ cannot spell. The tests have a file of the same name,
// which imitates each on a CPU.
#pragma once

#include "lanes.hpp"

#define TENON_DEVICE __device__ inline __attribute__((always_inline))
#define TENON_PRAGMA(text) _Pragma(#text)
#if defined(__CUDA_ARCH__)
#define TENON_UNROLL_BY(count) TENON_PRAGMA(unroll count)
#else
#define TENON_UNROLL_BY(count)
#endif

namespace tenon::ptx {

using Word = std::uint32_t;

/// The most that a thread moves at once.
struct alignas(16) Words {
  Word at[4];
};

/// totals += a b, for 16 rows and 8 columns, by a whole warp. The depth is 8 in TF32, or else 16.
#define TENON_MULTIPLY(name, shape_and_types)                                                 \
  TENON_DEVICE void name(float(&totals)[4], const Words& a, Word b0, Word b1) {               \
    asm volatile("mma.sync.aligned." shape_and_types                                          \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"           \
                 : "+f"(totals[0]), "+f"(totals[1]), "+f"(totals[2]), "+f"(totals[3])         \
                 : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1)); \
  }
TENON_MULTIPLY(multiply_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")
TENON_MULTIPLY(multiply_fp16, "m16n8k16.row.col.f32.f16.f16.f32")
TENON_MULTIPLY(multiply_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32")
#undef TENON_MULTIPLY

/// The same in float64, with a depth of 8. Each product and sum is IEEE's.
TENON_DEVICE void multiply_fp64(double (&totals)[4], const double (&a)[4], double b0, double b1) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(totals[0]), "+d"(totals[1]), "+d"(totals[2]), "+d"(totals[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b0), "d"(b1));
#else
  const auto add_quarter = [](double* row, double x, double y) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(row[0]), "+d"(row[1])
                 : "d"(x), "d"(y));
  };
  add_quarter(totals, a[0], b0);
  add_quarter(totals + 2, a[1], b0);
  add_quarter(totals, a[2], b1);
  add_quarter(totals + 2, a[3], b1);
#endif
}

/// The assembler moves nothing across it. The instruction itself only counts an event for
/// profilers.
TENON_DEVICE void keep_order() { asm volatile("pmevent 0;" ::: "memory"); }

/// total += x, at once. The compiler would put the addition off until the total is next needed, and
/// keep x in a register until then.
TENON_DEVICE void add_now(float& total, float x) {
  asm volatile("add.rn.f32 %0, %0, %1;" : "+f"(total) : "f"(x));
}

/// This and the next two round to the nearest.
TENON_DEVICE Word to_tf32(float x) {
  Word bits;
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#endif
  return bits;
}

TENON_DEVICE Word to_fp16_pair(float low, float high) {
  Word bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

TENON_DEVICE Word to_bf16_pair(float low, float high) {
  Word bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

/// This and `exp2` are within two units in the last place, and give zero for a subnormal.
TENON_DEVICE float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

TENON_DEVICE float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Only the upper word of the result has digits, about 20 bits of them.
TENON_DEVICE double rough_reciprocal(double x) {
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}

/// With a relative error of 2^-11.
TENON_DEVICE float rough_tanh(float x) {
#if __CUDA_ARCH__ >= 750
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return tanhf(x);
#endif
}

/// This and the next two give NaN if either argument is.
TENON_DEVICE float minimum(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a < b || a != a ? a : b;
#endif
}

TENON_DEVICE float maximum(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

TENON_DEVICE float clamp_magnitude(float x, float limit) {
#if __CUDA_ARCH__ >= 860
  asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(x) : "f"(limit));
  return x;
#else
  return minimum(maximum(x, -limit), limit);
#endif
}

TENON_DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.L2 [%0];" ::"l"(address));
}

TENON_DEVICE Word shared_address(const void* pointer) {
  return static_cast<Word>(__cvta_generic_to_shared(pointer));
}

TENON_DEVICE void start_copy(Words* shared, const Words* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
               "l"(global)
               : "memory");
}

/// Waits for the copies that this thread has started.
TENON_DEVICE void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// From sm_90 on, one thread can start a long copy. Its end flips the phase of a signal in shared
/// memory, which starts at 0.
TENON_DEVICE void make_signal(Words* signal) {
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(shared_address(signal))
               : "memory");
}

TENON_DEVICE void start_bulk_copy(Words* shared, const Words* global, int count, Words* signal) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(shared)),
      "l"(global), "r"(16 * count), "r"(shared_address(signal))
      : "memory");
}

TENON_DEVICE void wait_for_end_of(int phase, Words* signal) {
  for (int is_over = 0; is_over == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.s32 %0, 1, 0, p; }"
        : "=r"(is_over)
        : "r"(shared_address(signal)), "r"(phase)
        : "memory");
  }
}

}  // namespace tenon::ptx
