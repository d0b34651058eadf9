// One file of the cache: a fixed prefix, the payload, a label in text, and a digest for each block
// of the payload. The prefix has the format's version, the sizes, and a digest of all but the
// payload.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "prepare/cache/block_digests.hpp"
#include "system/draft.hpp"
#include "system/pages.hpp"

namespace tenon::prepare {

/// Why the cache did not supply an object.
enum class Miss { absent, stale, overwritten, truncated, wrong_isa, wrong_layout, wrong_version };
inline constexpr std::array miss_names{"absent",    "stale",        "overwritten",  "truncated",
                                       "wrong_isa", "wrong_layout", "wrong_version"};
inline const char* name_of(Miss miss) { return miss_names[static_cast<int>(miss)]; }

/// What an entry says that it holds. No field has a line break.
struct Label {
  std::string recipe;   ///< The recipe's digest.
  std::string sources;  ///< The digest of each source range, with spaces between.
  std::string layout;   ///< With the type and the shape.
  std::string isa = "any";
  std::string processor = own_processor();
  std::string release = own_release();
  /// The fields from here on are not compared when looking for a hit.
  std::string name;
  std::string file_sources;  ///< Those of `sources` that were ranges of a file.

  static const char* own_processor();
  static const char* own_release();

  /// The reason why this label does not match `wanted`. Nothing if it matches.
  std::optional<Miss> compare(const Label& wanted) const;
};

class Entry {
 public:
  /// Maps the file, and reads nothing. Null if it cannot be opened.
  static std::shared_ptr<Entry> open(const std::string& path);
  explicit Entry(MappedFile file) : file_(std::move(file)) {}

  const MappedFile& file() const { return file_; }

  /// Checks everything but the payload. Use the members below only after this has found no fault.
  std::optional<Miss> read_label();
  const Label& label() const { return label_; }
  std::string_view payload() const;

  /// Whether the blocks under this part of the payload match their digests. Each is hashed once.
  /// Any thread may call it; it takes no lock.
  bool check(size_t start, size_t length) const;
  bool check_all() const { return check(0, payload_bytes_); }
  /// Whether a copy of some whole blocks matches their digests.
  bool matches(size_t start, std::string_view copy) const;
  /// Replaces a damaged block in this process's mapping. The file does not change.
  void mend(size_t start, std::string_view block) const;

 private:
  MappedFile file_;
  Label label_;
  size_t payload_bytes_ = 0;
  BlockDigests digests_;
  mutable std::vector<std::atomic<bool>> is_checked_;
};

class EntryWriter {
 public:
  EntryWriter(const std::string& folder, size_t payload_bytes)
      : draft_(folder), digests_(payload_bytes) {}

  /// Every part but the last is whole blocks.
  void append(std::string_view part);
  /// The payload's digest, which equals the digest of a source range with the same bytes.
  Digest payload_digest() const { return digests_.whole(); }
  void publish(const Label& label, const std::string& path);

 private:
  Draft draft_;
  BlockDigests digests_;
  size_t written_ = 0;
};

}  // namespace tenon::prepare
