// What a build that is cut down for some models keeps. Any other build keeps everything.
#pragma once

#include <optional>
#include <string_view>

namespace tenon {

struct BuildSubset {
  std::string_view models;     ///< Their file names, for messages.
  std::string_view operators;  ///< Here and below, a space stands on each side of each name.
  std::string_view kernels;
};

#ifdef TENON_HAS_BUILD_SUBSET
inline constexpr std::optional<BuildSubset> build_subset = BuildSubset{
#include "build_subset.inc"  // Written by cmake/TenonSealed.cmake.
};
#else
inline constexpr std::optional<BuildSubset> build_subset;
#endif

/// Asked while compiling, so that what is left out is referred to by nothing.
constexpr bool is_kept(std::string_view BuildSubset::*list, std::string_view name) {
  if (!build_subset) return true;
  const std::string_view names = (*build_subset).*list;
  for (size_t at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    if (names[at - 1] == ' ' && names[at + name.size()] == ' ') return true;
  }
  return false;
}

/// For the message that refuses another model.
constexpr std::string_view models_kept() { return build_subset ? build_subset->models : ""; }

}  // namespace tenon
