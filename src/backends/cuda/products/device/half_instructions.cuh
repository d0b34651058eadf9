// The instructions of the 16-bit kernels that C++ cannot express. They need sm_80, and those for
// warpgroups and bulk copies sm_90a.
#pragma once

#include "product_instructions.cuh"

namespace tenon::cuda {

__device__ inline unsigned shared_address(const void* place) {
  return static_cast<unsigned>(__cvta_generic_to_shared(place));
}

/// A barrier in shared memory. It opens after so many arrivals, and then starts its next round.
class Gate {
 public:
  __device__ void set_up(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile(
        "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(shared_address(this))
        : "memory");
  }

  /// Arrives once the copies that the thread has started are done.
  __device__ void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this))
                 : "memory");
  }

  /// Starts a copy by the multiprocessor's copy engine, and arrives once that is done.
  __device__ void arrive_after_bulk_copy(void* target, const void* source, int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %3;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];" ::
            "r"(shared_address(this)),
        "r"(shared_address(target)), "l"(source), "r"(bytes)
        : "memory");
  }

  /// Waits for the end of this round, which is the current one or the one before. Round -1 is over.
  __device__ void wait(unsigned round) {
#if __CUDA_ARCH__ >= 900
#define TENON_WAIT "mbarrier.try_wait"
#else
#define TENON_WAIT "mbarrier.test_wait"
#endif
    asm volatile(
        "{ .reg .pred is_open; again: " TENON_WAIT
        ".parity.shared.b64 is_open, [%0], %1; @!is_open bra again; }" ::"r"(shared_address(this)),
        "r"(round & 1)
        : "memory");
#undef TENON_WAIT
  }

 private:
  unsigned long long state_;
};

/// A warpgroup leaves registers to the others, or takes them.
template <int count>
__device__ inline void keep_only_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}
template <int count>
__device__ inline void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

/// Four matrices of 8 x 8 halves. Lane 8 m + r names row r of matrix m, and lane 4 g + t gets
/// columns 2 t and 2 t + 1 of row g of each, or of each one's transpose.
template <bool is_transposed = false>
__device__ inline void load_fragments(unsigned (&pairs)[4], const void* row) {
  if constexpr (is_transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

/// Describes a swizzled tile that is aligned to 1024 bytes. Adding n moves on by 16 n bytes.
__device__ inline unsigned long long tile_descriptor(const void* tile) {
  constexpr unsigned long long swizzled_by_128_bytes = 1ULL << 62 | 64ULL << 32 | 1U << 16;
  return swizzled_by_128_bytes | (shared_address(tile) >> 4 & 0x3FFF);
}

// The instruction names each of its registers. These lists are for so many columns.
// clang-format off
#define TENON_PLACES_32 "%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18"
#define TENON_PLACES_64 TENON_PLACES_32 ",%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34"
#define TENON_PLACES_96 TENON_PLACES_64 ",%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50"
#define TENON_PLACES_128 TENON_PLACES_96 ",%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66"
#define TENON_PLACES_160 TENON_PLACES_128 ",%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82"
#define TENON_PLACES_192 TENON_PLACES_160 ",%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98"
#define TENON_PLACES_224 TENON_PLACES_192 ",%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114"
#define TENON_PLACES_256 TENON_PLACES_224 ",%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127,%128,%129,%130"
#define TENON_FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define TENON_SIXTEEN(i) TENON_FOUR(i), TENON_FOUR(i + 4), TENON_FOUR(i + 8), TENON_FOUR(i + 12)
#define TENON_SUMS_32 TENON_SIXTEEN(0)
#define TENON_SUMS_64 TENON_SUMS_32, TENON_SIXTEEN(16)
#define TENON_SUMS_96 TENON_SUMS_64, TENON_SIXTEEN(32)
#define TENON_SUMS_128 TENON_SUMS_96, TENON_SIXTEEN(48)
#define TENON_SUMS_160 TENON_SUMS_128, TENON_SIXTEEN(64)
#define TENON_SUMS_192 TENON_SUMS_160, TENON_SIXTEEN(80)
#define TENON_SUMS_224 TENON_SUMS_192, TENON_SIXTEEN(96)
#define TENON_SUMS_256 TENON_SUMS_224, TENON_SIXTEEN(112)
#define TENON_CASE(n, type, applies)                                                     \
  if constexpr (columns == n && (applies))                                               \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %2, 0;"                           \
                 "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type         \
                 " {" TENON_PLACES_##n "}, %0, %1, adds, 1, 1, 0, 0; }"                  \
                 : "+l"(a), "+l"(b), "+r"(adds), TENON_SUMS_##n);
#define TENON_CASES(n) TENON_CASE(n, "f16", !is_bfloat) TENON_CASE(n, "bf16", is_bfloat)

/// Starts sums = a b, or += if it `adds`, for 64 rows and 16 depths, over four warps. Each warp
/// gets 16 rows, and each eight columns are four sums as for `mma_fp16`.
template <int columns, bool is_bfloat>
__device__ inline void warpgroup_mma_half(float* sums, unsigned long long a, unsigned long long b,
                                          int adds) {
  TENON_CASES(32) TENON_CASES(64) TENON_CASES(96) TENON_CASES(128) TENON_CASES(192) TENON_CASES(256)
}  // clang-format on

__device__ inline void commit_warpgroup_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the latest groups.
template <int latest>
__device__ inline void wait_for_warpgroup_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(latest) : "memory");
}

}  // namespace tenon::cuda
