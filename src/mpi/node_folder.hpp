// A private folder in a node's shared memory, which exists only during the loading of a model.
#pragma once

#include <filesystem>

namespace tenon::mpi {

class NodeFolder {
 public:
  /// In $TENON_NODE_FOLDER, or /dev/shm, or the folder for temporary files.
  NodeFolder();
  NodeFolder(const NodeFolder&) = delete;
  NodeFolder& operator=(const NodeFolder&) = delete;
  /// Removes the folder. Files that are already mapped stay readable.
  ~NodeFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A path /proc/self/fd/N for `folder`. Once the folder is removed, nothing can be created through
/// this path, so an Engine that caches more weights later leaves nothing behind. The next call
/// reuses N for its own folder.
std::filesystem::path descriptor_path(const std::filesystem::path& folder);

}  // namespace tenon::mpi
