#include "base/byte_source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/text.hpp"

namespace tenon {
namespace {

[[noreturn]] void fail_errno(const char* action) {
  fail_system("cannot {} the file: {}", action, std::generic_category().message(errno));
}

class Descriptor {
 public:
  // Without O_NONBLOCK, opening a pipe that has no writer would never return.
  explicit Descriptor(const std::string& path)
      : number_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (number_ < 0) fail_errno("open");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }

  struct stat status() const {
    struct stat result {};
    if (fstat(number_, &result) != 0) fail_errno("examine");
    return result;
  }

 private:
  int number_;
};

std::pair<std::int64_t, std::int64_t> modification_time(const struct stat& status) {
#ifdef __APPLE__
  return {status.st_mtimespec.tv_sec, status.st_mtimespec.tv_nsec};
#else
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
#endif
}

class File final : public ByteSource {
 public:
  explicit File(const std::string& path) : descriptor_(path), opened_(descriptor_.status()) {
    if (S_ISDIR(opened_.st_mode)) fail_system("this is a folder, not a file");
    if (!S_ISREG(opened_.st_mode)) fail_system("this is not a regular file");
  }

  std::uint64_t size() const override { return opened_.st_size; }

  void read(std::uint64_t offset, std::size_t length, void* target) const override {
    auto* next = static_cast<char*>(target);
    while (length > 0) {
      const ssize_t count = pread(descriptor_.number(), next, length, static_cast<off_t>(offset));
      if (count == 0) break;
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_errno("read");
      next += count;
      offset += count;
      length -= count;
    }
    const struct stat now = descriptor_.status();
    if (length > 0 || now.st_size != opened_.st_size ||
        modification_time(now) != modification_time(opened_)) {
      fail_system("the file changed after it was opened; load it again");
    }
  }

  std::shared_ptr<const char> map() const override {
    const std::size_t length = size();
    if (length == 0) return nullptr;
    void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_.number(), 0);
    if (start == MAP_FAILED) fail_errno("map");
    return {static_cast<const char*>(start), [=](const char*) { munmap(start, length); }};
  }

 private:
  Descriptor descriptor_;
  struct stat opened_;
};

class Memory final : public ByteSource {
 public:
  explicit Memory(std::string bytes) : bytes_(std::make_shared<std::string>(std::move(bytes))) {}

  std::uint64_t size() const override { return bytes_->size(); }
  void read(std::uint64_t offset, std::size_t length, void* target) const override {
    std::memcpy(target, bytes_->data() + offset, length);
  }
  std::shared_ptr<const char> map() const override { return {bytes_, bytes_->data()}; }

 private:
  std::shared_ptr<const std::string> bytes_;
};

}  // namespace

std::shared_ptr<const ByteSource> open_file(const std::string& path) {
  return std::make_shared<File>(path);
}

std::shared_ptr<const ByteSource> own_bytes(std::string bytes) {
  return std::make_shared<Memory>(std::move(bytes));
}

std::string read_file(const std::string& path) {
  const File file(path);
  std::string bytes(file.size(), '\0');
  file.read(0, bytes.size(), bytes.data());
  return bytes;
}

}  // namespace tenon
