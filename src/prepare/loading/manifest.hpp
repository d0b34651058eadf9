// The byte ranges that one plan needs. The list is frozen before the first read, and a read outside
// it is an error.
#pragma once

#include <set>
#include <tuple>

#include "prepare/loading/recipe.hpp"

namespace tenon::prepare {

/// A stored tensor's place: its source, its offset and its length.
using Range = std::tuple<const ByteSource*, std::uint64_t, size_t>;

inline Range range_of(const StoredTensor& tensor) {
  return {tensor.source().get(), tensor.offset(), tensor.byte_size()};
}

/// What has become of a stored tensor. The state only advances, in the order listed.
enum class ReadState { unplanned, pending, cached, read };

class Manifest {
 public:
  /// Throws once it is frozen.
  void add(const StoredTensor& tensor);
  void freeze() { is_frozen_ = true; }

  /// Throws unless it is frozen, and the bytes lie in one of its ranges.
  void read(const StoredTensor& tensor, size_t start, size_t length, void* target) const;

 private:
  std::set<Range> ranges_;
  bool is_frozen_ = false;
};

}  // namespace tenon::prepare
