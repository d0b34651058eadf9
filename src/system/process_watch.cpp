#include "system/process_watch.hpp"

#include <pthread.h>

#include <cstdlib>
#include <mutex>
#include <set>
#include <shared_mutex>

namespace tenon {
namespace {

struct Watches {
  std::shared_mutex delays;
  std::mutex mutex;
  std::set<const ProcessWatch::Handlers*> handlers;
};

Watches& watches();

void before_fork() {
  watches().delays.lock();
  watches().mutex.lock();
  for (const auto* handlers : watches().handlers) handlers->before_fork();
}

template <bool is_child>
void after_fork() {
  for (const auto* handlers : watches().handlers) handlers->after_fork(is_child);
  watches().mutex.unlock();
  if (is_child) {
    // In the child this thread has a new id, so it no longer owns the lock and cannot unlock it.
    std::construct_at(&watches().delays);
  } else {
    watches().delays.unlock();
  }
}

void at_exit() {
  const std::lock_guard lock(watches().mutex);
  for (const auto* handlers : watches().handlers) handlers->at_exit();
}

/// Never destroyed, because a watch may belong to a static object.
Watches& watches() {
  static Watches* const all = [] {
    auto* made = new Watches;
    pthread_atfork(before_fork, after_fork<false>, after_fork<true>);
    std::atexit(at_exit);
    return made;
  }();
  return *all;
}

}  // namespace

ProcessWatch::ProcessWatch(Handlers handlers) : handlers_(std::move(handlers)) {
  const std::lock_guard lock(watches().mutex);
  watches().handlers.insert(&handlers_);
}

ProcessWatch::~ProcessWatch() {
  const std::lock_guard lock(watches().mutex);
  watches().handlers.erase(&handlers_);
}

ForkDelay::ForkDelay() { watches().delays.lock_shared(); }
ForkDelay::~ForkDelay() { watches().delays.unlock_shared(); }

}  // namespace tenon
