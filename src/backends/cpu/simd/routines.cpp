#include "backends/cpu/simd/targets.hpp"
#include "base/build_subset.hpp"

#if HWY_ARCH_ARM_A64 && defined(__linux__)
#include <sys/auxv.h>
#elif HWY_ARCH_X86
#include <cpuid.h>
#endif

namespace tenon::cpu {
namespace {

struct Candidate {
  int64_t target;
  const char* name;
  bool is_usable;
  bool has_dot_products = false;
};

#if HWY_ARCH_X86
/// Not every compiler's __builtin_cpu_supports knows this one.
bool has_avx_vnni() {
  unsigned features = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
         (features & bit_AVXVNNI) != 0;
}
#endif

/// Each needs the features that Highway compiles its target with.
std::vector<Candidate> candidates() {
#if HWY_ARCH_X86
  const bool sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("aes") &&
                    __builtin_cpu_supports("pclmul");
  const bool avx2 = sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
  return {{HWY_AVX3, "avx512vnni", avx512 && __builtin_cpu_supports("avx512vnni"), true},
          {HWY_AVX3, "avx512", avx512},
          {HWY_AVX2, "avxvnni", avx2 && has_avx_vnni(), true},
          {HWY_AVX2, "avx2", avx2},
          {HWY_SSE4, "sse4", sse4}};
#elif HWY_ARCH_ARM_A64 && defined(__linux__)
  const bool neon = (getauxval(AT_HWCAP) & HWCAP_AES) != 0;
  return {{HWY_NEON, "neondot", neon && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, true},
          {HWY_NEON, "neon", neon}};
#elif HWY_ARCH_WASM
  return {{HWY_WASM, "simd128", true}};
#elif defined(__ARM_FEATURE_DOTPROD)
  return {{HWY_NEON, "neondot", HWY_STATIC_TARGET == HWY_NEON, true},
          {HWY_NEON, "neon", HWY_STATIC_TARGET == HWY_NEON}};
#else
  return {{HWY_NEON, "neon", HWY_STATIC_TARGET == HWY_NEON}};
#endif
}

Isa make_isa(int64_t target, const char* name, bool has_dot_products) {
  Isa isa{name, has_dot_products};
  for (const auto install : {install_functions, install_products, install_layers, install_movements,
                             install_reductions, install_narrow_products}) {
    install(target, isa);
  }
  if constexpr (has_graph_kernels) {
    install_integers(target, isa);
    install_byte_maps(target, isa);
  }
  if constexpr (is_kept(&BuildSubset::kernels, "depthwise") ||
                is_kept(&BuildSubset::kernels, "pool") ||
                is_kept(&BuildSubset::kernels, "winograd")) {
    install_windows(target, isa);
  }
  if constexpr (is_kept(&BuildSubset::kernels, "recurrent")) install_cells(target, isa);
  if constexpr (is_kept(&BuildSubset::kernels, "recurrent_sweep")) install_cell_slopes(target, isa);
  if constexpr (is_kept(&BuildSubset::kernels, "integer_conv") ||
                is_kept(&BuildSubset::kernels, "integer_depthwise"))
    install_byte_products(target, isa);
  if constexpr (is_kept(&BuildSubset::kernels, "region")) install_regions(target, isa);
  if constexpr (is_kept(&BuildSubset::kernels, "attention")) install_cache_products(target, isa);
  if constexpr (is_kept(&BuildSubset::kernels, "rounded_gemm"))
    install_rounded_products(target, isa);
  return isa;
}

}  // namespace

const std::vector<Isa>& usable_isas() {
  static const std::vector<Isa> isas = [] {
    std::vector<Isa> usable;
    bool has_baseline = false;
    for (const auto& [target, name, is_usable, has_dot_products] : candidates()) {
      if (!is_usable || (HWY_TARGETS & target) == 0) continue;
      usable.push_back(make_isa(target, name, has_dot_products));
      has_baseline = has_baseline || target == HWY_STATIC_TARGET;
    }
    if (!has_baseline) usable.push_back(make_isa(HWY_STATIC_TARGET, "portable", false));
    return usable;
  }();
  return isas;
}

}  // namespace tenon::cpu
