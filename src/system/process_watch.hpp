// Keeps threads and locks in order when the process forks or exits.
#pragma once

#include <functional>

namespace tenon {

class ProcessWatch {
 public:
  /// No handler may throw, or create or destroy a ProcessWatch.
  struct Handlers {
    std::function<void()> before_fork;
    std::function<void(bool is_child)> after_fork;
    std::function<void()> at_exit;
  };

  explicit ProcessWatch(Handlers handlers);
  ProcessWatch(const ProcessWatch&) = delete;
  ProcessWatch& operator=(const ProcessWatch&) = delete;
  ~ProcessWatch();

 private:
  Handlers handlers_;
};

/// While a ForkDelay lives, `fork` in another thread waits, so that the child inherits neither a
/// held lock nor half-done work. A thread may hold only one ForkDelay at a time.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

}  // namespace tenon
