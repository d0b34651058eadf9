// Hopper's products by a warpgroup, which is four warps. They run while the warps do other work.
// The tests have a file of the same name, which imitates them on a CPU.
#pragma once

#include "ptx.hpp"

namespace tenon::ptx {

/// Where a matrix is in shared memory, counted in vectors. The shuffle tells the assembler that all
/// lanes agree, which spares it a transfer between registers for each product.
using Matrix = Word;
TENON_DEVICE Matrix matrix_at(const Words* shared) {
  return __shfl_sync(~0U, shared_address(shared) >> 4 & 0x3FFF, 0) | 8 << 16;
}

/// Starts sums = a b in TF32, or += if it `adds`, for `octets` times eight columns. Each warp has
/// its own 16 rows, laid out as for `multiply_tf32`. A vector of the matrix has four depths of one
/// column. Eight columns' vectors follow one another, then those of the other four depths, and the
/// next eight columns are `octet_step` vectors on.
template <int octets, int octet_step, bool adds>
TENON_DEVICE void start_product(float (*sums)[4], const Words& a, Matrix matrix) {
  const std::uint64_t b = std::uint64_t{octet_step} << 32 | matrix;
  // clang-format off
#define TENON_OCTET(use, i) use(sums[i][0]), use(sums[i][1]), use(sums[i][2]), use(sums[i][3])
#define TENON_SUMS_1(use) TENON_OCTET(use, 0)
#define TENON_SUMS_2(use) TENON_SUMS_1(use), TENON_OCTET(use, 1)
#define TENON_SUMS_3(use) TENON_SUMS_2(use), TENON_OCTET(use, 2)
#define TENON_SUMS_4(use) TENON_SUMS_3(use), TENON_OCTET(use, 3)
#define TENON_SUMS_5(use) TENON_SUMS_4(use), TENON_OCTET(use, 4)
#define TENON_SUMS_6(use) TENON_SUMS_5(use), TENON_OCTET(use, 5)
#define TENON_SUMS_7(use) TENON_SUMS_6(use), TENON_OCTET(use, 6)
#define TENON_SUMS_8(use) TENON_SUMS_7(use), TENON_OCTET(use, 7)
#define TENON_NAMES_1 "%0, %1, %2, %3"
#define TENON_NAMES_2 TENON_NAMES_1 ", %4, %5, %6, %7"
#define TENON_NAMES_3 TENON_NAMES_2 ", %8, %9, %10, %11"
#define TENON_NAMES_4 TENON_NAMES_3 ", %12, %13, %14, %15"
#define TENON_NAMES_5 TENON_NAMES_4 ", %16, %17, %18, %19"
#define TENON_NAMES_6 TENON_NAMES_5 ", %20, %21, %22, %23"
#define TENON_NAMES_7 TENON_NAMES_6 ", %24, %25, %26, %27"
#define TENON_NAMES_8 TENON_NAMES_7 ", %28, %29, %30, %31"
#define TENON_START_WITH(use, count, columns, others)                            \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k8.f32.tf32.tf32 {" \
               TENON_NAMES_##count "}, " others ", 1, 1;"                        \
               : TENON_SUMS_##count(use)                                         \
               : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(b), "n"(int{adds}));
#define TENON_START(count, columns, others)                                            \
  if constexpr (octets == count && adds) TENON_START_WITH("+f", count, columns, others) \
  if constexpr (octets == count && !adds) TENON_START_WITH("=f", count, columns, others)
  TENON_START(1, 8, "{%4, %5, %6, %7}, %8, %9")
  TENON_START(2, 16, "{%8, %9, %10, %11}, %12, %13")
  TENON_START(3, 24, "{%12, %13, %14, %15}, %16, %17")
  TENON_START(4, 32, "{%16, %17, %18, %19}, %20, %21")
  TENON_START(5, 40, "{%20, %21, %22, %23}, %24, %25")
  TENON_START(6, 48, "{%24, %25, %26, %27}, %28, %29")
  TENON_START(7, 56, "{%28, %29, %30, %31}, %32, %33")
  TENON_START(8, 64, "{%32, %33, %34, %35}, %36, %37")
  // clang-format on
}

/// Comes between other work on the products' registers and their start.
TENON_DEVICE void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Comes after the last product has started, and `finish_products` then waits for them all.
TENON_DEVICE void close_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

TENON_DEVICE void finish_products() {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// The compiler moves no work on the value across this, and so none in among the products.
TENON_DEVICE void pin(float& x) { asm volatile("" : "+f"(x)); }
TENON_DEVICE void pin(Word& x) { asm volatile("" : "+r"(x)); }

/// A thread calls this after it has written shared memory that the products will read.
TENON_DEVICE void show_writes_to_products() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

}  // namespace tenon::ptx
