// The buffers that weights are read into on their way to being packed. The system must clear each
// fresh page, which costs more than reading into it, so one load's buffers serve the next.
#pragma once

#include <list>

#include "system/memory.hpp"

namespace tenon::prepare {

/// Not thread-safe.
class Staging {
 public:
  struct Buffer {
    std::shared_ptr<void> memory;
    std::size_t bytes;
  };
  using Loans = std::list<Buffer>;

  /// The most that `most_idle_bytes` may be. A larger tensor is never lent a buffer.
  static constexpr std::size_t most_kept_bytes = std::size_t{32} << 20U;

  explicit Staging(std::size_t most_idle_bytes) : most_idle_bytes_(most_idle_bytes) {}

  /// An uninitialised tensor. If its buffer is worth keeping, it is added to `loans`.
  Tensor lend(ElementType type, const Dims& shape, Loans& loans);
  /// Takes the buffers back for reuse. The tensors lent with them must not be used again.
  void take_back(Loans& loans) noexcept;
  void clear() noexcept { idle_.clear(); }

 private:
  std::size_t most_idle_bytes_;
  Loans idle_;  ///< The one that came back last is first.
};

}  // namespace tenon::prepare
