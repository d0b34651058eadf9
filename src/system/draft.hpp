// Files that are written a piece at a time. Errors give the cause, and leave the path to the
// caller.
#pragma once

#include "system/byte_source.hpp"

namespace tenon {

class Descriptor;

/// A file that nobody sees until it is whole. Unless it is synced, its reader must be able to tell
/// that a power cut has damaged it.
class Draft {
 public:
  static constexpr std::string_view extension = ".draft";

  /// Where the system allows it, a draft that is named late leaves nothing behind however its
  /// process ends.
  enum class Naming { at_once, late };

  /// Makes the folder if it is missing.
  explicit Draft(const std::string& folder, Naming naming = Naming::at_once);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  /// Removes the file, unless it was published.
  ~Draft();

  void write(std::uint64_t offset, std::string_view bytes) const;
  void set_permissions(unsigned mode) const;
  /// Waits until the bytes are on the disk. A full disk may not show before this.
  void sync() const;
  /// Gives it a path in the same folder, in place of any file there.
  void publish(const std::string& path);

  /// Whether the writer of the draft at `path` has gone.
  static bool is_abandoned(const std::string& path);

 private:
  std::string path_;
  bool is_at_path_ = false;
  std::unique_ptr<Descriptor> file_;
};

/// A file with no name, in TMPDIR or else /var/tmp, which goes with its last user.
class NamelessFile final : public ByteSource {
 public:
  NamelessFile();
  ~NamelessFile() override;

  void write(std::uint64_t offset, std::string_view bytes) const;

  std::uint64_t size() const override;
  void read(std::uint64_t offset, std::size_t length, void* target) const override;
  std::shared_ptr<const char> map() const override;

 private:
  std::unique_ptr<Descriptor> file_;
};

}  // namespace tenon
