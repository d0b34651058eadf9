#include "system/draft.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>

#include "base/text.hpp"
#include "system/descriptor.hpp"
#include "system/environment.hpp"

namespace tenon {
namespace {

/// The name includes the time, since containers or hosts that share a folder may repeat a pid.
std::string new_path_in(const std::string& folder) {
  static std::atomic<int> count = 0;
  return formatted("{}/tenon-{}-{}-{:x}{}", folder, getpid(), ++count,
                   std::chrono::system_clock::now().time_since_epoch().count(), Draft::extension);
}

/// Null if the system or the file system does not support O_TMPFILE.
std::unique_ptr<Descriptor> open_unnamed([[maybe_unused]] const std::string& folder) try {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0)
    return std::make_unique<Descriptor>(folder, O_TMPFILE | O_WRONLY);
#endif
  return nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace

Draft::Draft(const std::string& folder, Naming naming) : path_(new_path_in(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_system("cannot make its folder: {}", error.message());
  if (naming == Naming::late) file_ = open_unnamed(folder);
  is_at_path_ = !file_;
  if (!file_) file_ = std::make_unique<Descriptor>(path_, O_WRONLY | O_CREAT | O_EXCL);
  flock(file_->number(), LOCK_EX | LOCK_NB);
}

Draft::~Draft() {
  if (is_at_path_) unlink(path_.c_str());
}

void Draft::write(std::uint64_t offset, std::string_view bytes) const {
  file_->write(offset, bytes);
}

void Draft::set_permissions(unsigned mode) const { fchmod(file_->number(), mode); }

void Draft::sync() const {
  if (fsync(file_->number()) != 0) fail_errno("write");
}

void Draft::publish(const std::string& path) {
  // linkat cannot replace a file, so an unnamed file is first linked to the draft's own path.
  if (!is_at_path_) {
    const std::string self = formatted("/proc/self/fd/{}", file_->number());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_errno("write");
    is_at_path_ = true;
  }
  if (rename(path_.c_str(), path.c_str()) != 0) fail_errno("rename");
  is_at_path_ = false;
}

bool Draft::is_abandoned(const std::string& path) {
  try {
    return flock(Descriptor(path, O_RDONLY | O_NONBLOCK).number(), LOCK_SH | LOCK_NB) == 0;
  } catch (const Error&) {
    return false;
  }
}

NamelessFile::NamelessFile() {
  // /tmp is often memory, which is what this file is meant to save.
  const char* usual = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  const std::string path = new_path_in(environment_text("TMPDIR", usual));
  file_ = std::make_unique<Descriptor>(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  unlink(path.c_str());
}

NamelessFile::~NamelessFile() = default;

void NamelessFile::write(std::uint64_t offset, std::string_view bytes) const {
  file_->write(offset, bytes);
}

std::uint64_t NamelessFile::size() const { return file_->status().st_size; }

void NamelessFile::read(std::uint64_t offset, std::size_t length, void* target) const {
  if (!file_->read(offset, length, target)) fail_system("a temporary file ends too soon");
}

std::shared_ptr<const char> NamelessFile::map() const { return file_->map(size()); }

}  // namespace tenon
