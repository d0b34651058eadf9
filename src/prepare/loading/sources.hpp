// What is known of the model's stored tensors: their digests, and what has become of each.
#pragma once

#include "prepare/cache/cache.hpp"
#include "prepare/loading/manifest.hpp"

namespace tenon::prepare {

class Sources {
 public:
  explicit Sources(const Cache* cache) : cache_(cache) {}

  /// The label of an entry made by `recipe`, if the digests of all its sources are known without
  /// reading them. `form` gives the layout and the instruction set.
  std::optional<Label> label_for(const Recipe& recipe, Label form);
  std::optional<Digest> known_digest(const StoredTensor& tensor);
  /// Records the digest of a tensor just read. Throws if the range had another digest before.
  void add_digest(const StoredTensor& tensor, const Digest& digest);

  bool has_unsaved_digests() const;
  void save_digests();

  void mark(const StoredTensor& tensor, ReadState fate);
  ReadState read_state_of(const StoredTensor& tensor) const;

 private:
  struct File {
    SourceRecord record;
    bool is_unsaved = false;
  };

  File& file_of(const StoredTensor& tensor);

  const Cache* cache_;
  mutable std::mutex mutex_;
  std::map<std::shared_ptr<const ByteSource>, File> files_;
  std::map<Range, ReadState> fates_;
};

}  // namespace tenon::prepare
