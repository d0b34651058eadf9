#include "system/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/text.hpp"

namespace tenon {

void fail_errno(const char* action) {
  fail_system("cannot {} the file: {}", action, std::generic_category().message(errno));
}

Descriptor::Descriptor(const std::string& path, int flags, int permissions)
    : number_(open(path.c_str(), flags | O_CLOEXEC, permissions)) {
  if (number_ < 0) fail_errno("open");
}

Descriptor::~Descriptor() { close(number_); }

struct stat Descriptor::status() const {
  struct stat result {};
  if (fstat(number_, &result) != 0) fail_errno("examine");
  return result;
}

bool Descriptor::read(std::uint64_t offset, std::size_t length, void* target) const {
  auto* next = static_cast<char*>(target);
  while (length > 0) {
    const ssize_t count = pread(number_, next, length, static_cast<off_t>(offset));
    if (count == 0) return false;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("read");
    next += count;
    offset += count;
    length -= count;
  }
  return true;
}

void Descriptor::write(std::uint64_t offset, std::string_view bytes) const {
  // A write past the process's limit would raise a signal that ends the host program.
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes.size() > limit.rlim_cur) {
    errno = EFBIG;
    fail_errno("write");
  }
  while (!bytes.empty()) {
    const ssize_t count = pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail_errno("write");
    bytes.remove_prefix(count);
    offset += count;
  }
}

std::shared_ptr<const char> Descriptor::map(std::size_t length) const {
  if (length == 0) return nullptr;
  void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, number_, 0);
  if (start == MAP_FAILED) fail_errno("map");
  return {static_cast<const char*>(start), [=](const char*) { munmap(start, length); }};
}

}  // namespace tenon
