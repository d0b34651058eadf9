// Finds a graph's node by its digest.
#pragma once

#include "ir/graph.hpp"

namespace tenon::ir {

/// Every pass looks up every node. This is one flat table, since a std::unordered_map's scattered
/// entries made that three times as slow once a graph outgrew the processor's cache.
class DigestIndex {
 public:
  /// The node of `graph` that has this digest. If there is none it returns `graph.size()`, and the
  /// caller must add that node next.
  NodeId find_or_add(const Graph& graph, const Digest& digest);

 private:
  static constexpr NodeId vacant = -1;

  struct Slot {
    uint32_t hash = 0;
    NodeId id = vacant;
  };

  void grow();
  size_t wrapped(size_t position) const { return position & (slots_.size() - 1); }

  /// The number of slots is a power of two, and at most half are taken.
  std::vector<Slot> slots_;
};

}  // namespace tenon::ir
