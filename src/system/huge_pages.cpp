#include "system/huge_pages.hpp"

#include <sys/mman.h>

#include <atomic>
#include <chrono>

#include "system/memory.hpp"
#include "system/pages.hpp"

namespace tenon {

#ifdef MADV_HUGEPAGE

namespace {

using Clock = std::chrono::steady_clock;

// A huge page measured 0.1 ms, or 3 to 5 ms from the host. Its 512 small pages measured 1 ms.
constexpr auto slow_page_time = std::chrono::microseconds(1200);
// Finding out costs a slow page, so the answer is trusted for this long.
constexpr auto trusted_time = std::chrono::milliseconds(500);
constexpr int collapse_advice = 25;  // MADV_COLLAPSE, from Linux 6.1 on.

std::atomic<Clock::time_point> slow_until;

}  // namespace

std::shared_ptr<void> allocate_quickest_pages(size_t bytes) {
  if (bytes < huge_page) return allocate_pages(bytes);
  if (Clock::now() < slow_until.load()) return allocate_small_pages(bytes);
  std::shared_ptr<void> block = allocate_pages(bytes);
  const Clock::time_point start = Clock::now();
  *static_cast<volatile char*>(block.get()) = 0;
  if (const Clock::time_point end = Clock::now(); end - start > slow_page_time) {
    slow_until = end + trusted_time;
    madvise(block.get(), bytes, MADV_NOHUGEPAGE);
  }
  return block;
}

void merge_into_huge_pages(void* block, size_t used, size_t bytes) {
  if (used < huge_page) return;
  madvise(block, bytes - bytes % huge_page, MADV_HUGEPAGE);
  madvise(block, used - used % huge_page, collapse_advice);
}

bool were_huge_pages_slow() { return slow_until.load() != Clock::time_point(); }

#else

std::shared_ptr<void> allocate_quickest_pages(size_t bytes) { return allocate_pages(bytes); }
void merge_into_huge_pages(void* /*block*/, size_t /*used*/, size_t /*bytes*/) {}
bool were_huge_pages_slow() { return false; }

#endif

}  // namespace tenon
