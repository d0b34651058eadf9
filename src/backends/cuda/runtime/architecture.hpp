// What kernels may know of a GPU when they choose a variant.
#pragma once

#include <string>

namespace tenon::cuda {

/// The sizes follow from the version alone, and not from the card, so that a cache that was filled
/// on another machine has the same variants.
struct Architecture {
  int version;              ///< 90 for sm_90.
  int processors;           ///< Multiprocessors of a typical card.
  int shared_bytes;         ///< The most that one block may have.
  bool is_virtual = false;  ///< The card is newer, so kernels are PTX that its driver finishes.

  static Architecture of(int version);
  /// From "sm_90". Throws for any other form.
  static Architecture named(const std::string& name);

  /// Whether a kernel starts while the one before it is still running.
  bool overlaps_kernels() const { return version >= 90; }
  std::string name() const { return "sm_" + std::to_string(version); }
};

}  // namespace tenon::cuda
