// The folder of prepared weights. An entry's name comes from what it holds, so any number of
// models and processes can share the folder with no lock and no index.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "prepare/cache/entry.hpp"

namespace tenon::prepare {

/// What is known of one version of one source file: the digests of ranges, by offset and length.
struct SourceRecord {
  std::string stamp;
  std::string path;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Digest> digests;

  /// Nothing if the entry is not a source record, or is damaged. Call `Entry::read_label` first.
  static std::optional<SourceRecord> from(const Entry& entry);
};

class Cache {
 public:
  static constexpr std::string_view extension = ".entry";

  explicit Cache(const std::string& cache_dir);

  const std::string& folder() const { return folder_; }
  std::string path_of(const Label& label) const;

  /// The entry for `label`, mapped but not yet checked. Null if there is none.
  std::shared_ptr<Entry> find(const Label& label) const { return Entry::open(path_of(label)); }
  /// Why `label` has no entry, judging by the file names that the folder had at the first call.
  Miss explain_absence(const Label& label);
  void write(const Label& label, std::string_view payload) const;

  /// Adds to `record` the digests that the cache holds for the file with the same stamp.
  void load(SourceRecord& record) const;
  void save(SourceRecord record) const;
  void forget(const SourceRecord& record) const;

 private:
  std::string folder_;
  std::once_flag listed_;
  std::set<std::string> names_;
};

}  // namespace tenon::prepare
