// The Highway targets that are built. Include this before any Highway header.
#pragma once

#ifdef __clang_analyzer__
#define HWY_COMPILE_ONLY_STATIC  // Linting one target is enough.
#endif
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_WASM | HWY_EMU128 | HWY_SCALAR))
// Its assertions call its library, and Tenon uses only its headers.
#define HWY_IS_DEBUG_BUILD 0
#include <hwy/detect_targets.h>

#include "backends/cpu/simd/routines.hpp"
#include "base/build_subset.hpp"

namespace tenon::cpu {

// Each of these is defined by one file, which compiles itself for every target. It fills in its
// part of the table with the routines of `target`.
void install_functions(int64_t target, Isa& isa);
void install_integers(int64_t target, Isa& isa);
void install_cells(int64_t target, Isa& isa);
void install_cell_slopes(int64_t target, Isa& isa);
void install_products(int64_t target, Isa& isa);
void install_layers(int64_t target, Isa& isa);
void install_movements(int64_t target, Isa& isa);
void install_windows(int64_t target, Isa& isa);
void install_reductions(int64_t target, Isa& isa);
void install_regions(int64_t target, Isa& isa);
void install_cache_products(int64_t target, Isa& isa);
void install_byte_maps(int64_t target, Isa& isa);
void install_byte_products(int64_t target, Isa& isa);
void install_narrow_products(int64_t target, Isa& isa);
void install_rounded_products(int64_t target, Isa& isa);

}  // namespace tenon::cpu

// Highway's own dispatch needs its shared library, and cannot give two Engines different targets.
#define TENON_DEFINE_INSTALLER(name)                                  \
  void tenon::cpu::name(int64_t target, Isa& isa) {                   \
    void (*install)(Isa&) = nullptr;                                  \
    if (target == HWY_AVX3) install = HWY_CHOOSE_AVX3(name);          \
    if (target == HWY_AVX2) install = HWY_CHOOSE_AVX2(name);          \
    if (target == HWY_SSE4) install = HWY_CHOOSE_SSE4(name);          \
    if (target == HWY_NEON) install = HWY_CHOOSE_NEON(name);          \
    (install != nullptr ? install : &HWY_STATIC_DISPATCH(name))(isa); \
  }
