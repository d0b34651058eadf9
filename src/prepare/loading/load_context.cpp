#include "prepare/loading/load_context.hpp"

#include <algorithm>

namespace tenon::prepare {

LoadContext::LoadContext(Settings given)
    : settings(std::move(given)),
      trace(settings.traces ? std::make_unique<Trace>(settings.start) : nullptr),
      cache(settings.cache_dir ? std::make_unique<Cache>(*settings.cache_dir) : nullptr),
      sources(cache.get()),
      scheduler(settings.tuning.bounds(settings.background), trace.get()) {}

void LoadContext::note(const std::string& sentence) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(notes_, sentence) == 0) notes_.push_back(sentence);
}

bool LoadContext::try_writing(const std::function<void()>& write) {
  try {
    if (counters.failed_writes == 0) {
      write();
      return true;
    }
  } catch (const std::exception& error) {
    note(formatted("{}: nothing more is cached: {}", printable(cache->folder()), error.what()));
  }
  ++counters.failed_writes;
  return false;
}

void LoadContext::report(Stats& stats) const {
  stats.bytes["source_read"] += counters.source_bytes;
  stats.bytes["cache_mapped"] = counters.mapped_bytes;
  stats.bytes["cache_written"] = counters.written_bytes;
  stats.bytes["packed"] = counters.packed_bytes;
  stats.bytes["copied"] = counters.copied_bytes;
  stats.bytes["spare"] = counters.backup_bytes;
  stats.counts["hits"] = counters.hits;
  stats.counts["packs"] = counters.packs;
  stats.counts["device_packs"] = counters.device_packs;
  stats.counts["writes"] = counters.writes;
  stats.counts["failed_writes"] = counters.failed_writes;
  for (size_t i = 0; i < miss_names.size(); ++i) stats.misses[miss_names[i]] = counters.misses[i];
  const std::array<int, resource_count> threads = scheduler.threads_started();
  for (size_t i = 0; i < resource_count; ++i) {
    stats.threads[name_of(static_cast<Resource>(i))] = threads[i];
  }
  stats.tuning = settings.tuning.list();
  const std::lock_guard lock(mutex_);
  stats.notes.insert(stats.notes.end(), notes_.begin(), notes_.end());
}

}  // namespace tenon::prepare
