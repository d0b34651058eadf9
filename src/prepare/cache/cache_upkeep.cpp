#include "prepare/cache/cache_upkeep.hpp"

#include <algorithm>

#include "base/split.hpp"
#include "prepare/cache/kernel_files.hpp"

namespace tenon::prepare {
namespace {

namespace fs = std::filesystem;

bool is_current(const SourceRecord& record) {
  try {
    return open_file(record.path)->stamp() == record.stamp;
  } catch (const Error&) {
    return false;
  }
}

/// Fills in the file's label and fault. If it is the record of a source file that has not changed,
/// its digests are added to `current`.
void examine(CacheFile& file, const Cache& cache, bool checks_payload,
             std::set<std::string>& current) {
  const std::shared_ptr<Entry> entry = Entry::open(file.path);
  const std::optional<Miss> miss = entry ? entry->read_label() : Miss::absent;
  if (miss) {
    file.fault = entry ? name_of(*miss) : "unreadable";
    return;
  }
  file.label = entry->label();
  if (const auto record = SourceRecord::from(*entry)) {
    file.kind = CacheFile::Kind::source_record;
    file.is_orphan = !is_current(*record);
    for (const auto& [range, digest] : record->digests) {
      if (!file.is_orphan) current.insert(to_string(digest));
    }
  } else if (cache.path_of(file.label) != file.path || (checks_payload && !entry->check_all())) {
    file.fault = name_of(Miss::overwritten);
  } else if (file.label.release != Label::own_release()) {
    file.fault = name_of(Miss::wrong_version);
  }
}

template <class Condition>
std::vector<CacheFile> remove_each(std::vector<CacheFile>& files, Condition goes) {
  std::vector<CacheFile> removed;
  std::vector<CacheFile> kept;
  for (CacheFile& file : files) (goes(file) ? removed : kept).push_back(std::move(file));
  files = std::move(kept);
  for (const CacheFile& file : removed) {
    std::error_code error;
    fs::remove(file.path, error);
    if (error) fail_system("{}: cannot remove the file: {}", printable(file.path), error.message());
  }
  return removed;
}

bool is_being_written(const CacheFile& file) {
  return file.kind == CacheFile::Kind::draft && file.fault.empty();
}

/// The drafts in a folder, and the files of one kind.
std::vector<CacheFile> files_in(const std::string& folder, std::string_view extension,
                                CacheFile::Kind kind) {
  std::vector<CacheFile> files;
  std::error_code error;
  for (fs::directory_iterator item(folder, error), end; !error && item != end;
       item.increment(error)) {
    std::error_code gone;
    CacheFile file{.path = item->path(),
                   .kind = kind,
                   .bytes = item->file_size(gone),
                   .written = item->last_write_time(gone)};
    if (gone || !item->is_regular_file(gone)) continue;
    if (file.path.ends_with(Draft::extension)) {
      file.kind = CacheFile::Kind::draft;
      if (Draft::is_abandoned(file.path)) file.fault = "abandoned";
    } else if (!file.path.ends_with(extension)) {
      continue;
    }
    files.push_back(std::move(file));
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail_system("{}: cannot list the folder: {}", printable(folder), error.message());
  }
  return files;
}

}  // namespace

std::vector<CacheFile> list_cache(const std::string& cache_dir, bool checks_payloads) {
  using enum CacheFile::Kind;
  const Cache cache(cache_dir);
  std::vector<CacheFile> files = files_in(cache.folder(), Cache::extension, weights);
  std::ranges::move(files_in(kernel_folder(cache_dir), kernel_extension, kernel),
                    std::back_inserter(files));
  std::set<std::string> current;
  for (CacheFile& file : files) {
    if (file.kind == weights) examine(file, cache, checks_payloads, current);
    if (file.kind == kernel && checks_payloads && read_kernel(file.path).empty()) {
      file.fault = name_of(Miss::overwritten);
    }
  }
  for (CacheFile& file : files) {
    for (const std::string& digest : split(file.label.file_sources, ' '))
      file.is_orphan |= !current.contains(digest);
  }
  std::ranges::sort(files, {}, [](const CacheFile& x) { return std::tie(x.written, x.path); });
  return files;
}

std::vector<CacheFile> prune_cache(const std::string& cache_dir,
                                   std::optional<std::uint64_t> most_bytes) {
  std::vector<CacheFile> files = list_cache(cache_dir, true);
  std::vector<CacheFile> removed =
      remove_each(files, [](const CacheFile& x) { return !x.fault.empty() || x.is_orphan; });
  std::uint64_t total = 0;
  for (const CacheFile& file : files) total += file.bytes;
  const std::vector<CacheFile> oldest = remove_each(files, [&](const CacheFile& file) {
    const bool goes = total > most_bytes.value_or(total) && !is_being_written(file);
    if (goes) total -= file.bytes;
    return goes;
  });
  removed.insert(removed.end(), oldest.begin(), oldest.end());
  return removed;
}

std::vector<CacheFile> clear_cache(const std::string& cache_dir) {
  std::vector<CacheFile> files = list_cache(cache_dir, false);
  return remove_each(files, [](const CacheFile& file) { return !is_being_written(file); });
}

}  // namespace tenon::prepare
