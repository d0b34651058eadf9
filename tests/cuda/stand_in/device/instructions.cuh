// The file of this name in the CUDA back end, without its PTX.
#pragma once

namespace tenon::cuda {

inline void let_next_kernel_start() {}
inline void wait_for_earlier_kernels() {}
inline void prefetch(const void* address) { *static_cast<const volatile char*>(address); }
inline char* dynamic_shared_memory() { return stand_in::machine->shared_memory; }
inline unsigned masked_or(unsigned x, unsigned mask, unsigned bits) { return (x & mask) | bits; }
inline std::uint16_t to_half_bits(float x) { return stand_in::bits_as<std::uint16_t>(_Float16(x)); }
inline float from_half_bits(std::uint16_t bits) { return stand_in::bits_as<_Float16>(bits); }

inline unsigned pack_fp16(float low, float high) {
  return to_half_bits(low) | unsigned(to_half_bits(high)) << 16;
}

inline unsigned pack_bf16(float low, float high) {
  const auto rounded = [](float x) {
    const unsigned bits = __float_as_uint(x);
    return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  };
  return rounded(low) | rounded(high) << 16;
}

}  // namespace tenon::cuda
