#include "prepare/cache/cache.hpp"

#include <cstring>
#include <filesystem>

#include "system/private_folder.hpp"

namespace tenon::prepare {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view record_layout = "digests of ranges";

struct RecordRow {
  std::uint64_t offset;
  std::uint64_t length;
  Digest digest;
};

/// A digest is the same on every processor and in every release.
Label label_of(const SourceRecord& record) {
  return {.recipe = record.stamp,
          .layout = std::string(record_layout),
          .processor = "any",
          .release = "any",
          .name = printable(record.path)};
}

/// The parts of an entry's file name, most significant first. Short digests are enough, because a
/// hit is confirmed against the whole label inside the file.
std::array<std::string, 5> name_parts(const Label& label) {
  const auto part = [](const std::string& text, size_t digits) {
    return to_string(digest_of(text)).substr(0, digits) + "-";
  };
  std::array parts{part(label.recipe, 12), part(label.sources, 16), part(label.release, 6),
                   part(label.processor + " " + label.isa, 6), part(label.layout, 8)};
  parts.back().pop_back();
  return parts;
}

}  // namespace

// A record's payload is the number of rows, the rows, and the path.
std::optional<SourceRecord> SourceRecord::from(const Entry& entry) {
  const std::string payload(entry.label().layout == record_layout ? entry.payload() : "");
  std::uint64_t count = 0;
  if (payload.size() < sizeof count || !entry.matches(0, payload)) return std::nullopt;
  std::memcpy(&count, payload.data(), sizeof count);
  if (count > (payload.size() - sizeof count) / sizeof(RecordRow)) return std::nullopt;
  SourceRecord record{entry.label().recipe,
                      payload.substr(sizeof count + count * sizeof(RecordRow))};
  for (size_t i = 0; i < count; ++i) {
    RecordRow row{};
    std::memcpy(&row, payload.data() + sizeof count + i * sizeof row, sizeof row);
    record.digests[{row.offset, row.length}] = row.digest;
  }
  return record;
}

Cache::Cache(const std::string& cache_dir) {
  // The program may change its working folder while entries are still being written.
  std::error_code ignored;
  folder_ = fs::absolute(fs::path(cache_dir) / "weights", ignored);
}

std::string Cache::path_of(const Label& label) const {
  return formatted("{}/{}{}", folder_, joined(name_parts(label), ""), extension);
}

Miss Cache::explain_absence(const Label& label) {
  std::call_once(listed_, [&] {
    std::error_code error;
    for (fs::directory_iterator file(folder_, error), end; !error && file != end;
         file.increment(error)) {
      names_.insert(file->path().filename());
    }
  });
  // The first part of the name at which no file matches says how the nearest entry differs.
  constexpr std::array reasons{Miss::absent, Miss::stale, Miss::wrong_version, Miss::wrong_isa,
                               Miss::wrong_layout};
  std::string start;
  auto reason = reasons.begin();
  for (const std::string& part : name_parts(label)) {
    const auto nearest = names_.lower_bound(start += part);
    if (nearest == names_.end() || !nearest->starts_with(start)) return *reason;
    ++reason;
  }
  return Miss::absent;
}

void Cache::write(const Label& label, std::string_view payload) const {
  make_private_folder(folder_);
  EntryWriter writer(folder_, payload.size());
  writer.append(payload);
  writer.publish(label, path_of(label));
}

void Cache::load(SourceRecord& record) const {
  const std::shared_ptr<Entry> entry = find(label_of(record));
  if (!entry || entry->read_label() || entry->label().compare(label_of(record))) return;
  if (auto kept = SourceRecord::from(*entry)) record.digests.merge(kept->digests);
}

void Cache::save(SourceRecord record) const {
  load(record);  // Another process may have digested other ranges.
  const std::uint64_t count = record.digests.size();
  std::string payload(reinterpret_cast<const char*>(&count), sizeof count);
  for (const auto& [range, digest] : record.digests) {
    const RecordRow row{range.first, range.second, digest};
    payload.append(reinterpret_cast<const char*>(&row), sizeof row);
  }
  write(label_of(record), payload + record.path);
}

void Cache::forget(const SourceRecord& record) const {
  std::error_code ignored;
  fs::remove(path_of(label_of(record)), ignored);
}

}  // namespace tenon::prepare
