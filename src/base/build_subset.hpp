// The operators and kernels that a build for particular models keeps. An ordinary build keeps all.
#pragma once

#include <optional>
#include <string_view>

namespace tenon {

struct BuildSubset {
  std::string_view models;  ///< Their file names, for messages.
  /// These two lists are sorted, and a space stands on each side of each name.
  std::string_view operators;
  std::string_view kernels;
  bool has_derive;  ///< The option of that name.
};

#ifdef TENON_HAS_BUILD_SUBSET
inline constexpr std::optional<BuildSubset> build_subset = BuildSubset{
#include "build_subset.inc"  // Written by cmake/TenonSealed.cmake.
};
#else
inline constexpr std::optional<BuildSubset> build_subset;
#endif

/// Whether `name` is in `list`. Call it at compile time, so that nothing refers to the code that is
/// left out, and the linker can drop that code.
constexpr bool is_kept(std::string_view BuildSubset::*list, std::string_view name) {
  if (!build_subset) return true;
  const std::string_view names = (*build_subset).*list;
  for (size_t at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    if (names[at - 1] == ' ' && names[at + name.size()] == ' ') return true;
  }
  return false;
}

/// False if the build only runs whole per-sample programs, which need few routines and passes.
inline constexpr bool has_graph_kernels =
    !build_subset ||
    (build_subset->kernels != " fused " && build_subset->kernels != " fused fused_float64 ");

inline constexpr bool has_float64_kernels = !build_subset || build_subset->kernels != " fused ";

/// For the message that refuses another model.
constexpr std::string_view models_kept() { return build_subset ? build_subset->models : ""; }

}  // namespace tenon
