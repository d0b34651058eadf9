// A user's file that is written a piece at a time, and appears whole or not at all.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "system/draft.hpp"

namespace tenon {

/// Errors give the cause, and leave the path to the caller. Unless the file is published, the
/// destructor removes it and the folders that were made for it.
class PendingFile {
 public:
  /// Makes missing folders. If `path` is a link, the file that it leads to will be replaced.
  explicit PendingFile(const std::string& path);

  void write(std::uint64_t offset, std::string_view bytes) const { draft_->write(offset, bytes); }
  /// Waits until the bytes are on the disk. A full disk may not show before this.
  void finish() const { draft_->sync(); }
  /// After `finish`: takes the place of any file at its path.
  void publish();

 private:
  struct MadeFolders {
    MadeFolders() = default;
    MadeFolders(const MadeFolders&) = delete;
    MadeFolders& operator=(const MadeFolders&) = delete;
    ~MadeFolders();

    std::vector<std::filesystem::path> deepest_first;
  };

  std::filesystem::path target_;
  MadeFolders made_;
  std::optional<Draft> draft_;
};

}  // namespace tenon
