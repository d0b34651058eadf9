// The time by which a thread's work must end. Long loops anywhere look at it, and throw.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tenon {

struct Deadline {
  using Clock = std::chrono::steady_clock;

  Clock::time_point time;
  const char* activity;  ///< For the error: "the run", "loading".

  std::string message() const { return std::string(activity) + " passed its time limit"; }
};

/// This thread's deadline, or null.
const Deadline* current_deadline();
/// Throws if this thread's deadline has passed. With no deadline, the clock is not read.
void check_deadline();

/// Gives this thread a deadline until the scope ends. An earlier deadline stays in force.
class DeadlineScope {
 public:
  /// With no `seconds`, it changes nothing.
  DeadlineScope(const std::optional<double>& seconds, const char* activity) {
    if (seconds) begin(*seconds, activity);
  }
  /// For a thread that does part of another's work. `shared` is that thread's deadline, or null.
  explicit DeadlineScope(const Deadline* shared) {
    if (shared != nullptr) begin(*shared);
  }
  DeadlineScope(const DeadlineScope&) = delete;
  DeadlineScope& operator=(const DeadlineScope&) = delete;
  ~DeadlineScope() {
    if (own_) end();
  }

 private:
  void begin(double seconds, const char* activity);
  void begin(const Deadline& deadline);
  void end();

  std::optional<Deadline> own_;
  const Deadline* outer_ = nullptr;
};

/// For a loop whose trips are too short to check the deadline in each.
class DeadlinePacer {
 public:
  /// A unit of work is an element, or about as much.
  void add(std::int64_t work = 1) {
    if ((work_ += work) < interval) return;
    work_ = 0;
    check_deadline();
  }

 private:
  static constexpr std::int64_t interval = 4096;

  std::int64_t work_ = 0;
};

}  // namespace tenon
