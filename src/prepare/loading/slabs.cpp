#include "prepare/loading/slabs.hpp"

#include <utility>

#include "base/arithmetic.hpp"
#include "system/huge_pages.hpp"

namespace tenon::prepare {
namespace {

#ifdef __linux__
constexpr bool has_huge_pages = true;
#else
constexpr bool has_huge_pages = false;
#endif

// The end of a slab costs nothing while it is untouched.
constexpr size_t slab_bytes = 16 * huge_page;
// A larger tensor lies mostly in huge pages by itself.
constexpr size_t most_shared_bytes = slab_bytes / 4;
// A model has packed this much before it gets a slab, so a small one wastes no huge page.
constexpr size_t bytes_before_slabs = 2 * huge_page;

}  // namespace

// A thread keeps a slab to itself while it fills a tensor. If two touched the same new huge page,
// the system would clear one for each.
Tensor Slabs::make(ElementType type, const Dims& shape, Fill fill) {
  const size_t bytes = byte_count(type, shape);
  std::list<Slab> own;
  std::unique_lock lock(mutex_);
  const bool shares =
      has_huge_pages && total_bytes_ >= bytes_before_slabs && bytes <= most_shared_bytes;
  total_bytes_ += bytes;
  if (shares && !open_.empty()) own.splice(own.end(), open_, open_.begin());
  lock.unlock();

  Slab& slab = own.empty() ? own.emplace_back() : own.front();
  std::shared_ptr<void> memory = slab.memory.lock();
  if (!memory || slab.used + bytes > slab.bytes) {
    const size_t size = shares ? slab_bytes : bytes;
    memory = allocate_quickest_pages(size);
    slab = {memory, size};
  }
  Tensor tensor(type, shape, {memory, static_cast<std::byte*>(memory.get()) + slab.used});
  slab.used += static_cast<size_t>(round_up(static_cast<int64_t>(bytes), memory_alignment));
  fill(tensor.view());

  lock.lock();
  if (slab.used >= huge_page && were_huge_pages_slow()) unmerged_[memory.get()] = slab;
  if (shares) open_.splice(open_.begin(), own);
  return tensor;
}

bool Slabs::needs_merging() const {
  const std::lock_guard lock(mutex_);
  return !unmerged_.empty();
}

void Slabs::merge() {
  std::unique_lock lock(mutex_);
  const auto slabs = std::exchange(unmerged_, {});
  lock.unlock();
  for (const auto& [address, slab] : slabs) {
    if (const std::shared_ptr<void> memory = slab.memory.lock())
      merge_into_huge_pages(memory.get(), std::min(slab.used, slab.bytes), slab.bytes);
  }
}

}  // namespace tenon::prepare
