// Where a model's bytes live: a file or memory. Weights are ranges of these, read when needed.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tenon {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual std::uint64_t size() const = 0;
  /// The range lies within the source. Any thread may read.
  virtual void read(std::uint64_t offset, std::size_t length, void* target) const = 0;
  /// All bytes, in place, for as long as the pointer is held. Untouched pages are not read.
  virtual std::shared_ptr<const char> map() const = 0;
  /// Takes the pages that were touched through `map()` out of the process's resident memory.
  virtual void drop_pages(const char* /*mapping*/) const {}

  /// Whether reading the range would not wait for storage.
  virtual bool is_in_memory(std::uint64_t /*offset*/, std::size_t /*length*/) const { return true; }
  /// The file's absolute path. Empty if the source is not a file.
  virtual std::string path() const { return ""; }
  /// A file's device, inode, size, mtime and ctime: any later write gives it another stamp. Empty
  /// where that cannot be promised. For a file that was just written, this waits for a clock tick.
  virtual std::string stamp() const { return ""; }
};

/// Keeps the file open. A read fails, with a clear error, if the file has been written to since.
std::shared_ptr<const ByteSource> open_file(const std::string& path);
std::shared_ptr<const ByteSource> own_bytes(std::string bytes);

/// The whole of a file. Errors give the cause, and leave the path to the caller.
std::string read_file(const std::string& path);

}  // namespace tenon
