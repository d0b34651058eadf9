#include "prepare/loading/sources.hpp"

namespace tenon::prepare {

Sources::File& Sources::file_of(const StoredTensor& tensor) {
  const auto [place, is_new] = files_.try_emplace(tensor.source());
  SourceRecord& record = place->second.record;
  if (is_new) {
    record = {tensor.source()->stamp(), tensor.source()->path()};
    if (!record.stamp.empty()) cache_->load(record);
  }
  return place->second;
}

std::optional<Digest> Sources::known_digest(const StoredTensor& tensor) {
  if (!tensor.source()) {
    BlockDigests digests(tensor.byte_size());
    digests.take(0, bytes_of(tensor.read()));
    return digests.whole();
  }
  const std::lock_guard lock(mutex_);
  const auto& digests = file_of(tensor).record.digests;
  const auto found = digests.find({tensor.offset(), tensor.byte_size()});
  return found == digests.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Label> Sources::label_for(const Recipe& recipe, Label form) {
  std::vector<Digest> all;
  std::vector<Digest> of_files;
  for (const Source& tensor : recipe.sources()) {
    const std::optional<Digest> digest = known_digest(*tensor);
    if (!digest) return std::nullopt;
    all.push_back(*digest);
    if (tensor->source() && !tensor->source()->path().empty()) of_files.push_back(*digest);
  }
  form.recipe = to_string(recipe.digest());
  form.sources = joined(all, " ");
  form.file_sources = joined(of_files, " ");
  form.name = printable(recipe.name());
  return form;
}

void Sources::add_digest(const StoredTensor& tensor, const Digest& digest) {
  const std::lock_guard lock(mutex_);
  File& file = file_of(tensor);
  const auto [known, is_new] =
      file.record.digests.try_emplace({tensor.offset(), tensor.byte_size()}, digest);
  file.is_unsaved = file.is_unsaved || (is_new && !file.record.stamp.empty());
  if (known->second == digest) return;
  // The file's bytes changed but its times did not, so its stamp cannot be trusted.
  cache_->forget(file.record);
  file.record.stamp.clear();
  file.is_unsaved = false;
  fail_system("the file changed after it was opened; load it again");
}

bool Sources::has_unsaved_digests() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(files_, [](const auto& file) { return file.second.is_unsaved; });
}

void Sources::save_digests() {
  std::vector<SourceRecord> records;
  {
    const std::lock_guard lock(mutex_);
    for (auto& [source, file] : files_) {
      if (file.is_unsaved) records.push_back(file.record);
      file.is_unsaved = false;
    }
  }
  for (SourceRecord& record : records) cache_->save(std::move(record));
}

void Sources::mark(const StoredTensor& tensor, ReadState fate) {
  if (!tensor.source()) return;
  const std::lock_guard lock(mutex_);
  ReadState& known = fates_[range_of(tensor)];
  known = std::max(known, fate);
}

ReadState Sources::read_state_of(const StoredTensor& tensor) const {
  const std::lock_guard lock(mutex_);
  const auto found = fates_.find(range_of(tensor));
  return found == fates_.end() ? ReadState::unplanned : found->second;
}

}  // namespace tenon::prepare
