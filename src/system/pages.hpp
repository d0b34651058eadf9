// Memory by the page: blocks that go straight back to the system, and mapped files.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tenon {

/// Like `allocate`, but a large block leaves the process's resident memory as soon as it is freed.
std::shared_ptr<void> allocate_pages(std::size_t bytes);

/// The same for a block that fills slowly in several places, where huge pages would waste memory.
std::shared_ptr<void> allocate_small_pages(std::size_t bytes);

/// Whether touching this part of a mapping would not wait for storage.
bool is_in_page_cache(const char* start, std::size_t length);

/// A whole file, mapped. It holds no descriptor, and survives the file's removal.
class MappedFile {
 public:
  /// Throws if the file cannot be opened.
  explicit MappedFile(std::string path);

  const std::string& path() const { return path_; }
  std::string_view bytes() const { return {mapping_.get(), size_}; }

  /// Whether the file has been cut short since, so that touching its end would be fatal.
  bool has_shrunk() const;
  /// Brings a range into the process's memory, from storage if need be. False if that fails.
  bool load(std::size_t start, std::size_t length) const;
  /// Takes the pages out of the process's resident memory, and forgets all patches.
  void unload() const;
  /// Overwrites bytes in this process's private mapping. The file does not change.
  void patch(std::size_t start, std::string_view replacement) const;

 private:
  std::string path_;
  std::shared_ptr<const char> mapping_;
  std::size_t size_ = 0;
  std::uint64_t inode_ = 0;
};

}  // namespace tenon
