// Writes users' data files, some rows at a time. Errors start with the path.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "formats/bytes.hpp"
#include "formats/format.hpp"
#include "formats/source.hpp"
#include "system/pending_file.hpp"

namespace tenon::formats {

/// Nothing at the path changes, and nothing goes to standard output, before `publish`.
class TensorWriter {
 public:
  /// There may be several tensors if the format `holds_several`.
  TensorWriter(std::string path, std::vector<Batched> tensors);

  /// The next rows of each tensor.
  void append(std::span<const Tensor> parts);
  /// Call it after the last row. It completes the file and syncs it to disk, so that a full disk
  /// shows here and not in `publish`.
  void finish();
  void publish();

 private:
  /// A binary tensor that is being written.
  struct Array {
    std::uint64_t offset = 0;  ///< Of its first element.
    std::int64_t next_row = 0;
    Spool member;     ///< An archive needs a member's checksum before its bytes.
    Spool positions;  ///< Labels may differ in length, and so can be written only in order.
  };

  void begin_array(const Contents& contents);
  void append_rows(Array& array, const Batched& whole, const Tensor& part);
  void write_labels(Array& array, const std::vector<std::string>& classes);
  void write(Array& array, std::uint64_t offset, std::string_view bytes);
  void append_bytes(std::string_view bytes);

  std::string path_;
  std::string place_;
  Format format_;
  std::vector<Batched> tensors_;
  std::deque<Array> arrays_;
  std::optional<PendingFile> file_;  ///< Empty for standard output.
  Spool text_;                       ///< For standard output.
  std::uint64_t appended_ = 0;
};

/// Throws unless the format of `path` can hold elements of `type`, if that is known.
void expect_writable(const std::string& path, ElementType type);

}  // namespace tenon::formats
