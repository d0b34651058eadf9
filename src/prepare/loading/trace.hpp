// The intervals of tasks and steps, for Perfetto.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tenon::prepare {

using Clock = std::chrono::steady_clock;

class Trace {
 public:
  explicit Trace(Clock::time_point origin) : origin_(origin) {}

  /// An interval that ends now, on this thread. It is left out if there is no memory for it.
  void add(std::string_view name, const char* resource, std::int64_t priority,
           Clock::time_point start) noexcept;
  /// In the Trace Event format.
  std::string json() const;

 private:
  struct Event {
    std::string name;
    const char* resource;
    std::int64_t priority;
    Clock::time_point start;
    Clock::time_point end;
    int thread;
  };

  Clock::time_point origin_;
  mutable std::mutex mutex_;
  std::vector<Event> events_;
  std::map<std::thread::id, int> threads_;
};

}  // namespace tenon::prepare
