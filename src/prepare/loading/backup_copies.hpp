// Backup copies of the stored tensors that may be needed again, so that a prepared Engine does not
// depend on the model's files. They are entries of the cache if there is one, and otherwise in a
// nameless file, or in memory if they are small.
#pragma once

#include "prepare/loading/load_context.hpp"

namespace tenon::prepare {

class BackupCopies {
 public:
  explicit BackupCopies(LoadContext& context) : context_(context) {}

  /// Schedules a copy of each tensor, for when all other work has ended. If there is little to
  /// copy, it returns the copies as lazy tasks for the caller to wait for, and otherwise returns no
  /// tasks.
  std::vector<Task> keep(const std::vector<Source>& tensors);
  bool is_little(size_t bytes) const {
    return bytes <= static_cast<size_t>(context_.settings.tuning.inline_bytes);
  }

 private:
  struct Batch;

  void make_copy(Batch& batch, const Source& tensor, std::uint64_t offset);
  bool use_entry(const Source& tensor);
  bool copy_to_cache(const Batch& batch, const Source& tensor);
  void stream(const Batch& batch, const StoredTensor& tensor,
              const std::function<void(size_t start, std::string_view piece)>& take);

  LoadContext& context_;
  std::mutex mutex_;
  std::set<Range> kept_;
};

}  // namespace tenon::prepare
