// The file of this name in the CUDA back end, without its PTX.
#pragma once

#include "product_instructions.cuh"

namespace tenon::cuda {

class Gate {
 public:
  void set_up(int arrivals) { arrivals_ = missing_ = arrivals, round_ = 0; }
  void arrive() {
    stand_in::machine->note_progress();
    if (--missing_ == 0) missing_ = arrivals_, ++round_;
  }
  void arrive_after_copies() {
    commit_copies();
    wait_for_copies<0>();
    arrive();
  }
  void arrive_after_bulk_copy(void* target, const void* source, int bytes) {
    if ((std::uintptr_t(target) | std::uintptr_t(source) | bytes) % 16 != 0) __builtin_trap();
    std::memcpy(target, source, bytes);
    arrive();
  }
  /// Like the hardware, it knows only whether a round is odd.
  void wait(unsigned round) {
    while (round_ % 2 == round % 2) stand_in::machine->pause();
  }

 private:
  short arrivals_, missing_;
  volatile unsigned round_;
};

template <int count>
void keep_only_registers() {}
template <int count>
void take_registers() {}

template <bool is_transposed = false>
void load_fragments(unsigned (&pairs)[4], const void* row) {
  if (std::uintptr_t(row) % 16 != 0) __builtin_trap();
  const int g = threadIdx.x % 32 / 4;
  const int t = threadIdx.x % 4;
  stand_in::exchange(static_cast<const std::uint16_t*>(row), [&](auto all) {
    for (int m = 0; m < 4; ++m) {
      const auto at = [&](int i) -> unsigned {
        return is_transposed ? all(8 * m + 2 * t + i)[g] : all(8 * m + g)[2 * t + i];
      };
      pairs[m] = at(0) | at(1) << 16;
    }
    return 0;
  });
}

inline unsigned long long tile_descriptor(const void* tile) {
  if (std::uintptr_t(tile) % 1024 != 0) __builtin_trap();
  return std::uintptr_t(tile) / 16;
}

template <int columns, bool is_bfloat>
[[gnu::noinline]] void warpgroup_mma_half(float* sums, unsigned long long a, unsigned long long b,
                                          int adds) {
  const auto at = [](unsigned long long tile, int row, int k) {
    const std::uintptr_t address = 16 * tile + 128 * row + 2 * k;
    const unsigned bits = *reinterpret_cast<const std::uint16_t*>(address ^ (address >> 3 & 0x70));
    return is_bfloat ? stand_in::bf16_in(bits, 0) : stand_in::fp16_in(bits, 0);
  };
  for (int i = 0; i < columns / 2; ++i) {
    const int row = threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + i % 4 / 2 * 8;
    const int column = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
    double sum = adds ? sums[i] : 0;
    for (int k = 0; k < 16; ++k) sum += double{at(a, row, k)} * at(b, column, k);
    sums[i] = std::isinf(float(sum)) ? float(sum) : __double2float_rz(sum);
  }
}

inline void commit_warpgroup_products() {}
template <int latest>
void wait_for_warpgroup_products() {
  stand_in::meet_warp();
}

}  // namespace tenon::cuda
