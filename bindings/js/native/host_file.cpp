#include "host_file.hpp"

#include <cstring>
#include <limits>

#include "base/address_space.hpp"
#include "system/memory.hpp"

// Offsets cross as doubles, which are JavaScript's own numbers.
[[clang::import_module("tenon"), clang::import_name("fileSize")]] double host_file_size(int number);
[[clang::import_module("tenon"), clang::import_name("readFile")]] void read_host_file(int number,
                                                                                      double offset,
                                                                                      double length,
                                                                                      void* target);

namespace tenon::js {
namespace {

class HostFile final : public ByteSource {
 public:
  explicit HostFile(int number) : number_(number) {}

  std::uint64_t size() const override {
    return static_cast<std::uint64_t>(host_file_size(number_));
  }
  void read(std::uint64_t offset, std::size_t length, void* target) const override {
    read_host_file(number_, static_cast<double>(offset), static_cast<double>(length), target);
  }
  std::shared_ptr<const char> map() const override {
    const std::size_t bytes = addressable(static_cast<std::int64_t>(size()));
    const std::shared_ptr<void> copy = allocate(bytes);
    read(0, bytes, copy.get());
    return std::static_pointer_cast<const char>(copy);
  }

 private:
  int number_;
};

class AbsentFile final : public ByteSource {
 public:
  std::uint64_t size() const override { return std::numeric_limits<std::uint64_t>::max(); }
  void read(std::uint64_t /*offset*/, std::size_t length, void* target) const override {
    std::memset(target, 0, length);
  }
  std::shared_ptr<const char> map() const override { return nullptr; }
};

}  // namespace

std::shared_ptr<const ByteSource> open_host_file(int number) {
  return std::make_shared<HostFile>(number);
}

std::shared_ptr<const ByteSource> absent_file() { return std::make_shared<AbsentFile>(); }

}  // namespace tenon::js
