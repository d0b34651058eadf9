// Digests of long runs of bytes, taken a block at a time: by several threads, in any order, and
// while each block is in the processor's cache.
#pragma once

#include <vector>

#include "base/arithmetic.hpp"
#include "base/hash.hpp"

namespace tenon::prepare {

/// Part of the cache's format.
inline constexpr size_t digest_block_bytes = size_t{64} << 10U;

struct BlockDigests {
  explicit BlockDigests(size_t bytes = 0)
      : blocks((bytes + digest_block_bytes - 1) / digest_block_bytes) {}

  /// Hashes `part`, which lies at offset `start`. It must start at a block boundary, and end at a
  /// block boundary or at the end of the data.
  void take(size_t start, std::string_view part) {
    for (size_t at = 0; at < part.size(); at += digest_block_bytes) {
      blocks[(start + at) / digest_block_bytes] = digest_of(part.substr(at, digest_block_bytes));
    }
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(blocks.data()), blocks.size() * sizeof(Digest)};
  }
  Digest whole() const { return digest_of(bytes()); }

  std::vector<Digest> blocks;
};

}  // namespace tenon::prepare
