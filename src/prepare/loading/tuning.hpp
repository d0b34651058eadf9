// How large, how parallel and how far ahead reads are. The `reads` benchmark measures the choices.
#pragma once

#include "prepare/loading/scheduler.hpp"

namespace tenon::prepare {

struct ReadSettings {
  std::int64_t request_bytes;  ///< Of one task. A multiple of `digest_block_bytes`.
  std::int64_t readers;
  std::int64_t ahead_bytes;  ///< Prefetching stops while this much is being read or packed.
};

struct Tuning {
  /// Copying out of the page cache takes a core, so there is a reader for every two cores, up to
  /// four, and `ahead_bytes` is multiplied by the number of readers.
  ReadSettings read_cached{4 << 20, 1, 16 << 20};
  /// Storage wants several large requests at once, and a queue that never runs dry.
  ReadSettings read_storage{4 << 20, 4, 64 << 20};
  /// A mapping that is in the page cache needs no reader at all.
  ReadSettings page_in{4 << 20, 4, 64 << 20};
  /// Threads that pack. A step that waits for its weights also packs them on its own thread.
  std::int64_t packers;
  /// A plan that lacks at most this many bytes is prepared on the thread that compiles it, which
  /// takes a few milliseconds.
  std::int64_t inline_bytes = 8 << 20;
  /// With no cache, an object of at least this size is packed on its device, if the device can.
  std::int64_t device_pack_bytes = 1 << 20;
  /// With 0, a plan above `inline_bytes` reads nothing until it runs or someone waits for it.
  std::int64_t prefetch = 1;
  /// With 0, objects load in no particular order, and the loads that a step is waiting for do not
  /// move to the front of the queue.
  std::int64_t priorities = 1;

  /// Changes settings by their names in `list()`. "readers" stands for all three.
  explicit Tuning(const std::map<std::string, std::int64_t>& changes = {});

  std::map<std::string, std::int64_t> list() const;
  const ReadSettings& of(Resource resource) const;
  Scheduler::Bounds bounds(bool has_threads) const;
};

}  // namespace tenon::prepare
