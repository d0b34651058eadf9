#include "prepare/loading/manifest.hpp"

namespace tenon::prepare {

void Manifest::add(const StoredTensor& tensor) {
  if (is_frozen_) fail_system("a manifest cannot change once it is frozen");
  if (tensor.source()) ranges_.insert(range_of(tensor));
}

void Manifest::read(const StoredTensor& tensor, size_t start, size_t length, void* target) const {
  if (!is_frozen_) fail_system("nothing can be read until the manifest is frozen");
  if (!ranges_.contains(range_of(tensor)) || start + length > tensor.byte_size()) {
    fail_system("the {} bytes from byte {} are outside the plan's manifest", length,
                tensor.offset() + start);
  }
  tensor.read(start, length, target);
}

}  // namespace tenon::prepare
