#include "system/pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "base/arithmetic.hpp"
#include "system/descriptor.hpp"
#include "system/memory.hpp"

namespace tenon {
namespace {

// Smaller blocks come from the heap, which needs no system call and retains little of them.
constexpr size_t fewest_mapped_bytes = size_t{128} << 10U;

#ifdef __wasm__
constexpr bool has_virtual_memory = false;
#else
constexpr bool has_virtual_memory = true;
#endif

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

/// The whole pages that a range touches.
std::span<char> pages_of(const char* start, size_t length) {
  const size_t before = reinterpret_cast<std::uintptr_t>(start) % page_size();
  return {const_cast<char*>(start) - before, before + length};
}

void prefer_huge_pages([[maybe_unused]] const void* start, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes >= huge_page) madvise(const_cast<void*>(start), bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace

std::shared_ptr<void> allocate_pages(size_t bytes) {
  if (!has_virtual_memory || bytes < fewest_mapped_bytes) return allocate(bytes);
  // The extra huge page lets the block start on a huge page, and costs nothing while untouched.
  const size_t length = bytes + huge_page;
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) fail_system("out of memory: cannot allocate {} bytes", bytes);
  void* aligned = block;
  size_t space = length;
  std::align(huge_page, bytes, aligned, space);
  prefer_huge_pages(aligned, bytes - bytes % huge_page);
  return {aligned, [=](void*) { munmap(block, length); }};
}

std::shared_ptr<void> allocate_small_pages(size_t bytes) {
  std::shared_ptr<void> block = allocate_pages(bytes);
#ifdef MADV_NOHUGEPAGE
  if (bytes >= huge_page) madvise(block.get(), bytes, MADV_NOHUGEPAGE);
#endif
  return block;
}

bool is_in_page_cache(const char* start, size_t length) {
  // Files are read and evicted in long runs, so a few pages in each megabyte stand for the rest.
  constexpr size_t stride = size_t{1} << 20U;
  const auto is_present = [](const char* byte) {
#ifdef __APPLE__
    char state = 0;
#else
    unsigned char state = 0;
#endif
    return mincore(pages_of(byte, 1).data(), 1, &state) == 0 && (state & 1U) != 0;
  };
  for (size_t at = 0; at < length; at += stride) {
    if (!is_present(start + at)) return false;
  }
  return length == 0 || is_present(start + length - 1);
}

MappedFile::MappedFile(std::string path) : path_(std::move(path)) {
  const Descriptor file(path_, O_RDONLY | O_NONBLOCK);
  const struct stat status = file.status();
  if (!S_ISREG(status.st_mode)) fail_system("this is not a regular file");
  size_ = status.st_size;
  inode_ = status.st_ino;
  mapping_ = file.map(size_);
  // Storage is then read in huge pages too, which measured over twice as quick.
  prefer_huge_pages(mapping_.get(), size_);
}

bool MappedFile::has_shrunk() const {
  struct stat now {};
  return stat(path_.c_str(), &now) == 0 && now.st_ino == inode_ &&
         static_cast<size_t>(now.st_size) < size_;
}

bool MappedFile::load(size_t start, size_t length) const {
  if (length == 0) return true;
  const std::span<char> pages = pages_of(mapping_.get() + start, length);
#ifdef MADV_POPULATE_READ
  if (madvise(pages.data(), pages.size(), MADV_POPULATE_READ) == 0) return true;
  if (errno != EINVAL) return false;
#endif
  if (has_shrunk()) return false;
  for (size_t at = 0; at < pages.size(); at += page_size()) {
    [[maybe_unused]] const char touched = *static_cast<volatile const char*>(&pages[at]);
  }
  return true;
}

void MappedFile::unload() const {
  madvise(const_cast<char*>(mapping_.get()), size_, MADV_DONTNEED);
}

void MappedFile::patch(size_t start, std::string_view replacement) const {
  char* first = const_cast<char*>(mapping_.get());
  if (mprotect(first, size_, PROT_READ | PROT_WRITE) != 0) fail_errno("patch");
  replacement.copy(first + start, replacement.size());
}

}  // namespace tenon
