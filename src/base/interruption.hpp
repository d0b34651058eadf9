// Lets the caller of a long run end it, as Python does after Ctrl-C.
#pragma once

#include <cstdint>

#include "base/deadline.hpp"

namespace tenon {

/// While this object lives, this thread's runs call `poll` between steps and tasks, a few times a
/// second. An exception from `poll` ends the run, and reaches the run's caller.
class Interruptible {
 public:
  /// `poll` returns whether it is to be called again.
  explicit Interruptible(bool (*poll)());
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// Calls `poll`, if this thread has an Interruptible and the next poll is due.
  static void check();

 private:
  Interruptible* outer_;
  bool (*poll_)();
  std::int64_t next_poll_ = 0;  // In milliseconds; 0 before the first check.
};

/// Throws if the run is to end. A poll may run any code, so call this with no lock held.
inline void check_for_stop() {
  Interruptible::check();
  check_deadline();
}

}  // namespace tenon
