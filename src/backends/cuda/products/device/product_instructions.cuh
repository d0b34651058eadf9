// The instructions of the product kernels that C++ cannot express. Those for tensor cores need
// sm_80, and those for warpgroups sm_90a. The rest fall back to something plain.
#pragma once

#include "instructions.cuh"

namespace tenon::cuda {

/// Starts to copy one word or four to shared memory. If they do not exist, it writes zeros.
template <int count>
__device__ inline void start_copy(void* target, const void* source, bool exists) {
#if __CUDA_ARCH__ >= 800
  const auto place = static_cast<unsigned>(__cvta_generic_to_shared(target));
  if constexpr (count == 4) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(source),
                 "r"(exists ? 16 : 0));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(place), "l"(source),
                 "r"(exists ? 4 : 0));
  }
#else
  if constexpr (count == 4) {
    *static_cast<float4*>(target) = exists ? *static_cast<const float4*>(source) : float4{};
  } else {
    *static_cast<float*>(target) = exists ? *static_cast<const float*>(source) : 0.0F;
  }
#endif
}

/// Ends a group of the thread's copies.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

/// Waits for all but the latest groups.
template <int latest>
__device__ inline void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(latest) : "memory");
#endif
}

// sums[4] += a b, over a warp.
#define TENON_MMA(name, form)                                                              \
  __device__ inline void name(float* sums, const unsigned(&a)[4], const unsigned(&b)[2]) { \
    asm("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"  \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                       \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));               \
  }
TENON_MMA(mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")
TENON_MMA(mma_fp16, "m16n8k16.row.col.f32.f16.f16.f32")
TENON_MMA(mma_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32")
#undef TENON_MMA

/// sums += a b for 16 rows, 8 columns and 4 depths. Lane l has rows l / 4 and l / 4 + 8 of `a` at
/// depth l % 4, column l / 4 of `b` at that depth, and columns 2 (l % 4) and the next of both rows'
/// sums.
__device__ inline void mma_fp64(double (&sums)[4], const double (&a)[2], double b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
      "{%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(b));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
        : "d"(a[half]), "d"(b));
  }
#endif
}

/// A thread calls this after it has written shared memory that warpgroup products will read.
__device__ inline void show_writes_to_warpgroup_products() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void begin_warpgroup_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Starts sums[32] = a b, or += if it `adds`, over four warps. Each warp has 16 rows of `a`, as for
/// `mma_tf32`. `b` is 64 columns by 8 depths, from `offset` in a tile that is aligned to 1024
/// bytes.
__device__ inline void warpgroup_mma_tf32(float* sums, const unsigned (&a)[4], const float* tile,
                                          int offset, bool adds) {
  // In units of 16 bytes: the address, and 1024 bytes from eight columns to the next eight.
  constexpr unsigned long long swizzled_by_128_bytes = 1ULL << 62 | 64ULL << 32;
  const unsigned start = static_cast<unsigned>(__cvta_generic_to_shared(tile)) >> 4 & 0x3FFF;
  const unsigned long long descriptor = swizzled_by_128_bytes | ((1U << 16 | start) + offset / 4);
#define TENON_FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %37, 0;"
      "wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
      "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, "
      "{%32,%33,%34,%35}, %36, adds, 1, 1; }"
      : TENON_FOUR(0), TENON_FOUR(4), TENON_FOUR(8), TENON_FOUR(12), TENON_FOUR(16), TENON_FOUR(20),
        TENON_FOUR(24), TENON_FOUR(28)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor), "r"(static_cast<int>(adds)));
#undef TENON_FOUR
}

/// Waits for the warpgroup products that have been started.
__device__ inline void end_warpgroup_products() {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// Keeps the compiler from moving work on these values in among the warpgroup products.
template <int count>
__device__ inline void hold_in_registers(float (&values)[count]) {
#pragma unroll
  for (float& value : values) asm volatile("" : "+f"(value)::"memory");
}
template <int count>
__device__ inline void hold_in_registers(unsigned (&values)[count]) {
#pragma unroll
  for (unsigned& value : values) asm volatile("" : "+r"(value)::"memory");
}

}  // namespace tenon::cuda
