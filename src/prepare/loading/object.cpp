#include "prepare/loading/object.hpp"

#include "system/memory.hpp"

namespace tenon::prepare {
namespace {

size_t host_work_of(const Recipe& recipe, const Packing& packing, size_t bytes) {
  if (!packing.pack) return recipe.work_bytes() - (recipe.owns_value() ? bytes : 0);
  return recipe.work_bytes() + (packing.takes_strides ? 0 : recipe.viewed_bytes());
}

size_t work_of(const Recipe& recipe, const Packing& packing, size_t bytes) {
  const size_t packed_here = host_work_of(recipe, packing, bytes) + (packing.placement ? bytes : 0);
  const bool packs_there = packing.placement && packing.placement->pack;
  return std::max(packed_here, packs_there ? 2 * recipe.work_bytes() : 0);
}

}  // namespace

Prepared::Prepared(Recipe made_by, Packing packed_as, bool is_gathered)
    : recipe(std::move(made_by)),
      packing(std::move(packed_as)),
      is_table(is_gathered),
      bytes(byte_count(packing.type, packing.shape)),
      work_bytes(work_of(recipe, packing, bytes)) {}

bool Prepared::is_cacheable() const {
  const auto is_unread = [](const Source& tensor) { return tensor->source() != nullptr; };
  return packing.pack || std::ranges::any_of(recipe.sources(), is_unread);
}

}  // namespace tenon::prepare
