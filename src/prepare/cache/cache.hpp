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

  /// Nothing if the entry holds something else, or is damaged. Its label has been read.
  static std::optional<SourceRecord> from(const Entry& entry);
};

class Cache {
 public:
  static constexpr std::string_view extension = ".entry";

  explicit Cache(const std::string& cache_dir);

  const std::string& folder() const { return folder_; }
  std::string path_of(const Label& label) const;

  /// Unchecked. Null if there is none.
  std::shared_ptr<Entry> find(const Label& label) const { return Entry::open(path_of(label)); }
  /// Why there is none, going by the entries that the folder had when this was first asked.
  Miss explain_absence(const Label& label);
  void write(const Label& label, std::string_view payload) const;

  /// Adds what the cache knows of the file with the record's stamp.
  void load(SourceRecord& record) const;
  void save(SourceRecord record) const;
  void forget(const SourceRecord& record) const;

 private:
  std::string folder_;
  std::once_flag listed_;
  std::set<std::string> names_;
};

}  // namespace tenon::prepare
