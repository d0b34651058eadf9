#include "system/memory.hpp"

#include <sys/mman.h>

#include <new>

#include "base/address_space.hpp"
#include "base/arithmetic.hpp"

namespace tenon {
namespace {

/// Asks for huge pages inside a large block: first touching it in 4 KiB pages takes longer than
/// running a small network over it.
void prefer_huge_pages_inside([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes >= 2 * huge_page && std::align(huge_page, huge_page, block, bytes) != nullptr) {
    madvise(block, bytes - bytes % huge_page, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace

std::shared_ptr<void> allocate(size_t bytes) {
  // Aligning by hand is several times quicker than an aligned allocation, for small blocks.
  size_t space = bytes + memory_alignment;
  void* block = space > bytes ? ::operator new(space, std::nothrow) : nullptr;
  if (block == nullptr) fail_system("out of memory: cannot allocate {} bytes", bytes);
  void* aligned = block;
  std::align(memory_alignment, bytes, aligned, space);
  prefer_huge_pages_inside(aligned, bytes);
  return {aligned, [block](void*) { ::operator delete(block); }};
}

size_t byte_count(ElementType type, const Dims& shape) {
  return addressable(checked_add(checked_multiply(element_count(shape), bit_width(type)), 7) / 8);
}

}  // namespace tenon
