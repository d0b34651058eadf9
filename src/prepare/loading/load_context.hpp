// What all the loads of one model share: settings, counters, the cache and the scheduler.
#pragma once

#include "prepare/loading/settings.hpp"
#include "prepare/loading/slabs.hpp"
#include "prepare/loading/sources.hpp"
#include "tenon/stats.hpp"

namespace tenon::prepare {

using Counter = std::atomic<int64_t>;

struct Counters {
  Counter source_bytes;  ///< Read for packing, digests and backup copies.
  Counter mapped_bytes;
  Counter packed_bytes;
  Counter copied_bytes;
  Counter written_bytes;
  Counter backup_bytes;
  Counter hits;
  Counter packs;
  Counter device_packs;
  Counter writes;
  Counter failed_writes;
  std::array<Counter, miss_names.size()> misses;
};

class LoadContext {
 public:
  explicit LoadContext(Settings given);

  /// Adds a note about a slower path to the Engine's statistics. Repeats are dropped.
  void note(const std::string& sentence);
  /// Calls `write`, unless an earlier write to the cache failed, and returns whether it succeeded.
  /// An exception becomes a note.
  bool try_writing(const std::function<void()>& write);
  void report(Stats& stats) const;

  const Settings settings;
  Counters counters;
  const std::unique_ptr<Trace> trace;  ///< Null unless tracing is on.
  const std::unique_ptr<Cache> cache;  ///< Null without a cache folder.
  Sources sources;
  Slabs slabs;

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> notes_;

 public:
  Scheduler scheduler;  // Last, so that its tasks end before anything that they use.
};

}  // namespace tenon::prepare
