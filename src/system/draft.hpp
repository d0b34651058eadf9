// Files that are written a piece at a time. Errors give the cause, and leave the path to the
// caller.
#pragma once

#include "system/byte_source.hpp"

namespace tenon {

class Descriptor;

/// A temporary file that gets its final path only when it is complete. Without `sync`, a power cut
/// can damage the published file, so its reader must be able to detect damage.
class Draft {
 public:
  static constexpr std::string_view extension = ".draft";

  /// With `late`, the file has no name until it is published (O_TMPFILE, where the system has it),
  /// so even a killed process leaves nothing behind.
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
  /// Renames the draft to `path`, which is in the same folder, replacing any file there.
  void publish(const std::string& path);

  /// Whether the writer of the draft at `path` has gone.
  static bool is_abandoned(const std::string& path);

 private:
  std::string path_;
  bool is_at_path_ = false;
  std::unique_ptr<Descriptor> file_;
};

/// A file with no name, in TMPDIR or else /var/tmp, which the system deletes once it is closed and
/// unmapped.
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
