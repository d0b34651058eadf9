#include "ir/digest_index.hpp"

#include <algorithm>
#include <utility>

namespace tenon::ir {

NodeId DigestIndex::find_or_add(const Graph& graph, const Digest& digest) {
  if (2 * graph.nodes.size() >= slots_.size()) grow();
  const auto hash = static_cast<uint32_t>(digest.low);
  for (size_t at = wrapped(hash);; at = wrapped(at + 1)) {
    Slot& slot = slots_[at];
    if (slot.id == vacant) {
      slot = {hash, graph.size()};
      return slot.id;
    }
    if (slot.hash == hash && graph[slot.id].digest == digest) return slot.id;
  }
}

void DigestIndex::grow() {
  const size_t count = std::max<size_t>(2 * slots_.size(), 64);
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
    if (slot.id == vacant) continue;
    size_t at = wrapped(slot.hash);
    while (slots_[at].id != vacant) at = wrapped(at + 1);
    slots_[at] = slot;
  }
}

}  // namespace tenon::ir
