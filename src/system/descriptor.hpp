// An open file, for the rest of this folder. Errors give the cause, and leave the path to the
// caller.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tenon {

/// "cannot ACTION the file", with the cause that errno gives.
[[noreturn]] void fail_errno(const char* action);

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags, int permissions = 0666);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  struct stat status() const;

  /// False if the file ends too soon.
  bool read(std::uint64_t offset, std::size_t length, void* target) const;
  void write(std::uint64_t offset, std::string_view bytes) const;
  /// The first `length` bytes, privately and for reading. The mapping outlives the descriptor.
  std::shared_ptr<const char> map(std::size_t length) const;

 private:
  int number_;
};

}  // namespace tenon
