#include "system/byte_source.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <optional>
#include <thread>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "system/descriptor.hpp"
#include "system/pages.hpp"

namespace tenon {
namespace {

using Nanoseconds = std::chrono::nanoseconds;

Nanoseconds duration_of(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
}

#ifdef __APPLE__
Nanoseconds mtime_of(const struct stat& status) { return duration_of(status.st_mtimespec); }
Nanoseconds ctime_of(const struct stat& status) { return duration_of(status.st_ctimespec); }
#else
Nanoseconds mtime_of(const struct stat& status) { return duration_of(status.st_mtim); }
Nanoseconds ctime_of(const struct stat& status) { return duration_of(status.st_ctim); }
#endif

/// Waits until any new write would get a later file time than `changed`. Returns false at once if
/// that would take more than 11 ms. File times advance in ticks of at most 10 ms, or of two seconds
/// on file systems that keep no fractions of a second.
bool wait_for_next_tick(Nanoseconds changed) {
  using namespace std::chrono_literals;
  constexpr Nanoseconds tick = 11ms;
  const Nanoseconds rest = changed + (changed % 1s == 0s ? 2s + tick : tick) -
                           std::chrono::system_clock::now().time_since_epoch();
  if (rest > tick) return false;
  std::this_thread::sleep_for(rest);
  return true;
}

/// Digests of up to 32 blocks spread over a file, to tell later whether its contents have changed.
/// Only blocks in the page cache are hashed, so that opening a file never waits for storage.
class SpotCheck {
 public:
  SpotCheck(const Descriptor& file, std::uint64_t size) : file_(file), size_(size) {
    try {
      const std::shared_ptr<const char> bytes = file.map(size);
      for (std::size_t i = 0; bytes && i < spots && (i == 0 || offset(i - 1) < last()); ++i) {
        if (is_in_page_cache(bytes.get() + offset(i), length())) digests_[i] = digest(i);
      }
    } catch (const Error&) {
      // A file that is too large to map can still be read.
    }
  }

  bool passes() const {
    for (std::size_t i = 0; i < spots; ++i) {
      if (digests_[i] && digests_[i] != digest(i)) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t spots = 32;
  static constexpr std::uint64_t block_bytes = 4096;

  std::size_t length() const { return std::min(size_, block_bytes); }
  std::uint64_t last() const { return size_ - length(); }
  std::uint64_t offset(std::size_t i) const {
    return std::min(last(), i * std::max(block_bytes, last() / (spots - 1) + 1));
  }

  std::optional<Digest> digest(std::size_t i) const {
    char block[block_bytes];
    if (!file_.read(offset(i), length(), block)) return std::nullopt;
    return digest_of({block, length()});
  }

  const Descriptor& file_;
  std::uint64_t size_;
  std::array<std::optional<Digest>, spots> digests_;
};

class File final : public ByteSource {
 public:
  // Without O_NONBLOCK, opening a pipe that has no writer would never return.
  explicit File(const std::string& path)
      : descriptor_(path, O_RDONLY | O_NONBLOCK), opened_(descriptor_.status()) {
    if (S_ISDIR(opened_.st_mode)) fail_system("this is a folder, not a file");
    if (!S_ISREG(opened_.st_mode)) fail_system("this is not a regular file");
    std::error_code ignored;
    path_ = std::filesystem::absolute(path, ignored);
    spot_check_.emplace(descriptor_, opened_.st_size);
  }

  std::uint64_t size() const override { return opened_.st_size; }

  void read(std::uint64_t offset, std::size_t length, void* target) const override {
    if (!descriptor_.read(offset, length, target) || has_changed()) {
      fail_system("the file changed after it was opened; load it again");
    }
  }

  std::shared_ptr<const char> map() const override { return descriptor_.map(size()); }
  void drop_pages(const char* mapping) const override {
    madvise(const_cast<char*>(mapping), size(), MADV_DONTNEED);
  }

  bool is_in_memory(std::uint64_t offset, std::size_t length) const override {
    return length == 0 || is_in_page_cache(map().get() + offset, length);
  }

  std::string path() const override { return path_; }
  std::string stamp() const override {
    if (!wait_for_next_tick(ctime_of(opened_))) return "";
    return formatted("{} {} {} {} {}", opened_.st_dev, opened_.st_ino, opened_.st_size,
                     mtime_of(opened_).count(), ctime_of(opened_).count());
  }

 private:
  bool has_changed() const {
    const struct stat now = descriptor_.status();
    if (now.st_size != opened_.st_size || mtime_of(now) != mtime_of(opened_)) return true;
    if (ctime_of(now) == checked_ctime_.load()) return false;
    // Only the ctime has changed. That is harmless after a chmod, chown, rename or link, but `cp
    // -p` over the file can look the same, so check the contents.
    if (!spot_check_->passes()) return true;
    checked_ctime_ = ctime_of(now);
    return false;
  }

  Descriptor descriptor_;
  struct stat opened_;
  std::optional<SpotCheck> spot_check_;
  mutable std::atomic<Nanoseconds> checked_ctime_ = ctime_of(opened_);
  std::string path_;
};

class BytesInMemory final : public ByteSource {
 public:
  explicit BytesInMemory(std::string bytes)
      : bytes_(std::make_shared<std::string>(std::move(bytes))) {}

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
  return std::make_shared<BytesInMemory>(std::move(bytes));
}

std::string read_file(const std::string& path) {
  const File file(path);
  std::string bytes(file.size(), '\0');
  file.read(0, bytes.size(), bytes.data());
  return bytes;
}

}  // namespace tenon
