// Looking after a cache folder: what `tenon cache` does.
#pragma once

#include <filesystem>

#include "prepare/cache/cache.hpp"

namespace tenon::prepare {

struct CacheFile {
  enum class Kind { weights, source_record, draft, kernel };

  std::string path;
  Kind kind = Kind::weights;
  std::uint64_t bytes = 0;
  std::filesystem::file_time_type written;  ///< For a kernel, about when it was last used.
  Label label;
  /// Why the file can never be used: the name of a Miss, "unreadable" or "abandoned". Empty if the
  /// file is sound.
  std::string fault;
  /// Its model has been changed or removed. A copy of that model would still hit.
  bool is_orphan = false;
};

/// The oldest first. Only with `checks_payloads` is every byte read.
std::vector<CacheFile> list_cache(const std::string& cache_dir, bool checks_payloads);

/// Each returns what it removed. Pruning takes the faulty files and the orphans, and then the
/// oldest until the rest fit.
std::vector<CacheFile> prune_cache(const std::string& cache_dir,
                                   std::optional<std::uint64_t> most_bytes);
std::vector<CacheFile> clear_cache(const std::string& cache_dir);

}  // namespace tenon::prepare
