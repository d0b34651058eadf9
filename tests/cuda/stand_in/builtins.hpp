// CUDA's keywords and built-in functions, for a kernel that a host compiler builds.
#ifndef TENON_STAND_IN_BUILTINS_HPP
#define TENON_STAND_IN_BUILTINS_HPP

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "machine.hpp"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static
#define threadIdx (::stand_in::machine->thread)
#define blockIdx (::stand_in::machine->block)
#define blockDim (::stand_in::machine->block_size)
#define gridDim (::stand_in::machine->grid_size)

namespace stand_in {

static Machine* machine;

inline void meet_warp() { machine->meet(first_warp_barrier + threadIdx.x / 32, 32); }

/// Each lane of the warp gives a value, and `read(all)` may look at every lane's, as `all(lane)`.
template <class T, class Read>
auto exchange(const T& value, Read read) {
  static_assert(sizeof(T) <= sizeof(*machine->mailboxes));
  std::memcpy(machine->mailboxes[threadIdx.x], &value, sizeof(T));
  meet_warp();
  const auto result = read([](int lane) -> const T& {
    return *reinterpret_cast<const T*>(machine->mailboxes[threadIdx.x / 32 * 32 + lane % 32]);
  });
  meet_warp();
  return result;
}

template <class Arguments>
Arguments arguments_of(void (*kernel)(Arguments));

template <class To, class From>
To bits_as(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace stand_in

// clang-format off
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

inline void __syncthreads() { stand_in::machine->meet(0, blockDim.x); }
inline void __syncwarp(unsigned = ~0U) { stand_in::meet_warp(); }
inline void __threadfence() {}
template <class T> T __shfl_sync(unsigned, T value, int lane) { return stand_in::exchange(value, [&](auto all) { return all(lane); }); }
template <class T> T __shfl_xor_sync(unsigned, T value, int mask) { return __shfl_sync(~0U, value, threadIdx.x ^ mask); }
inline unsigned __ballot_sync(unsigned, bool vote) { return stand_in::exchange(vote, [](auto all) { unsigned votes = 0; for (int lane = 0; lane < 32; ++lane) votes |= unsigned{all(lane)} << lane; return votes; }); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
template <class T> T __ldg(const T* address) { return *address; }
template <class T> T atomicCAS(T* address, T expected, T value) { return *address == expected ? std::exchange(*address, value) : *address; }
template <class T> T atomicAdd(T* address, T value) { return std::exchange(*address, *address + value); }

inline float __int_as_float(int bits) { return stand_in::bits_as<float>(bits); }
inline float __uint_as_float(unsigned bits) { return stand_in::bits_as<float>(bits); }
inline int __float_as_int(float x) { return stand_in::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return stand_in::bits_as<unsigned>(x); }
inline int min(int a, int b) { return b < a ? b : a; }
inline int max(int a, int b) { return a < b ? b : a; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline std::uint64_t __umul64hi(std::uint64_t a, std::uint64_t b) { return static_cast<unsigned __int128>(a) * b >> 64; }
// clang-format on

inline float __double2float_rz(double x) {
  const float nearest = x;
  return std::abs(nearest) > std::abs(x) ? std::nextafter(nearest, 0.0F) : nearest;
}

#endif
