#include "prepare/loading/backup_copies.hpp"

#include "prepare/loading/object.hpp"

#include "system/private_folder.hpp"

namespace tenon::prepare {
namespace {

constexpr size_t piece_bytes = 16 * digest_block_bytes;

/// A stored tensor that comes from its own file while that is unchanged, and then from an entry.
class BackedByEntry final : public ByteSource {
 public:
  BackedByEntry(const StoredTensor& tensor, std::shared_ptr<Entry> entry, Label label)
      : original_(tensor.source()),
        offset_(tensor.offset()),
        size_(tensor.byte_size()),
        entry_(std::move(entry)),
        label_(std::move(label)) {}

  std::uint64_t size() const override { return size_; }
  std::shared_ptr<const char> map() const override { return nullptr; }

  void read(std::uint64_t start, size_t length, void* target) const override {
    try {
      original_->read(offset_ + start, length, target);
    } catch (const Error&) {
      const std::lock_guard lock(mutex_);
      if (entry_->read_label() || entry_->label().compare(label_) || !entry_->check(start, length))
        throw;
      entry_->payload().copy(static_cast<char*>(target), length, start);
      entry_->file().unload();
    }
  }

 private:
  std::shared_ptr<const ByteSource> original_;
  std::uint64_t offset_;
  size_t size_;
  mutable std::mutex mutex_;
  std::shared_ptr<Entry> entry_;
  Label label_;
};

/// The label that the tensor has as an unpacked prepared object, so that one cache entry serves
/// both as that object and as the backup copy.
Label form_of(const StoredTensor& tensor) {
  return Packing{.type = tensor.type(), .shape = tensor.shape()}.form();
}

}  // namespace

/// The tensors of one call of `keep`. Each has its place in the file from the start, so both sides
/// of a fork write the same bytes there.
struct BackupCopies::Batch {
  Manifest manifest;
  bool stays_in_memory = false;
  std::mutex mutex;
  std::shared_ptr<NamelessFile> file;
};

std::vector<Task> BackupCopies::keep(const std::vector<Source>& tensors) {
  const auto batch = std::make_shared<Batch>();
  std::vector<std::pair<Source, std::uint64_t>> places;
  size_t bytes = 0;
  size_t all_bytes = 0;
  for (const Source& tensor : tensors) all_bytes += tensor->byte_size();
  const std::lock_guard lock(mutex_);
  for (const Source& tensor : tensors) {
    const bool is_in_file = tensor->source() && !tensor->source()->path().empty();
    if (!is_in_file || !kept_.insert(range_of(*tensor)).second) continue;
    if (is_little(all_bytes) && use_entry(tensor)) continue;
    batch->manifest.add(*tensor);
    places.emplace_back(tensor, bytes);
    bytes += tensor->byte_size();
  }
  batch->manifest.freeze();
  batch->stays_in_memory = is_little(bytes) && !context_.settings.budget;

  std::vector<Task> tasks;
  tasks.reserve(places.size());
  for (const auto& place : places) {
    // A tensor that the cache knows has an entry, most likely, and finding that needs no thread.
    const bool is_known = context_.cache && context_.sources.known_digest(*place.first);
    tasks.push_back(context_.scheduler.submit(
        {.name = "keep tensor " + place.first->identity(),
         .resource = Resource::write,
         .priority = when_idle + 1,
         .is_lazy = is_known || is_little(bytes) || !context_.settings.prefetches(),
         .run = [this, batch, place] { make_copy(*batch, place.first, place.second); }}));
  }
  return is_little(bytes) ? tasks : std::vector<Task>();
}

void BackupCopies::make_copy(Batch& batch, const Source& tensor, std::uint64_t offset) {
  try {
    if (use_entry(tensor) || copy_to_cache(batch, tensor)) return;
    if (!batch.stays_in_memory) {
      try {
        const std::lock_guard lock(batch.mutex);
        if (!batch.file) batch.file = std::make_shared<NamelessFile>();
        stream(batch, *tensor, [&](size_t start, std::string_view piece) {
          batch.file->write(offset + start, piece);
        });
        return tensor->redirect(batch.file, offset);
      } catch (const Error& error) {
        if (context_.settings.budget) throw;
        context_.note(formatted("backup copies of the weights stay in memory: {}", error.what()));
      }
    }
    std::string bytes;
    bytes.reserve(tensor->byte_size());
    stream(batch, *tensor, [&](size_t /*start*/, std::string_view piece) { bytes += piece; });
    tensor->redirect(own_bytes(std::move(bytes)), 0);
  } catch (const std::exception& error) {
    context_.note(formatted("the engine still depends on the model's files: {}", error.what()));
  }
}

bool BackupCopies::use_entry(const Source& tensor) {
  if (!context_.cache) return false;
  const auto label = context_.sources.label_for(Recipe(tensor), form_of(*tensor));
  std::shared_ptr<Entry> entry = label ? context_.cache->find(*label) : nullptr;
  if (!entry || entry->file().bytes().size() < tensor->byte_size()) return false;
  // The entry will probably never be read, so it is checked at the read and not here.
  tensor->redirect(std::make_shared<BackedByEntry>(*tensor, std::move(entry), *label), 0);
  context_.sources.mark(*tensor, ReadState::cached);
  return true;
}

bool BackupCopies::copy_to_cache(const Batch& batch, const Source& tensor) {
  const auto write = [&] {
    make_private_folder(context_.cache->folder());
    EntryWriter writer(context_.cache->folder(), tensor->byte_size());
    stream(batch, *tensor, [&](size_t /*start*/, std::string_view piece) { writer.append(piece); });
    context_.sources.add_digest(*tensor, writer.payload_digest());
    const Label label = context_.sources.label_for(Recipe(tensor), form_of(*tensor)).value();
    writer.publish(label, context_.cache->path_of(label));
    context_.sources.save_digests();
    context_.counters.written_bytes += static_cast<int64_t>(tensor->byte_size());
  };
  return context_.cache && context_.try_writing(write) && use_entry(tensor);
}

void BackupCopies::stream(const Batch& batch, const StoredTensor& tensor,
                          const std::function<void(size_t start, std::string_view piece)>& take) {
  const size_t bytes = tensor.byte_size();
  const std::shared_ptr<void> buffer = allocate_pages(std::min(bytes, piece_bytes));
  context_.sources.mark(tensor, ReadState::read);
  for (size_t start = 0; start < bytes; start += piece_bytes) {
    const size_t length = std::min(piece_bytes, bytes - start);
    batch.manifest.read(tensor, start, length, buffer.get());
    context_.counters.source_bytes += static_cast<int64_t>(length);
    take(start, {static_cast<const char*>(buffer.get()), length});
  }
  context_.counters.backup_bytes += static_cast<int64_t>(bytes);
}

}  // namespace tenon::prepare
