// Keeps threads and locks in order when the process forks or exits.
#pragma once

#include <functional>

namespace tenon {

class ProcessWatch {
 public:
  /// None of them may throw, or make or destroy a watch.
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

/// Another thread's `fork` waits until this has ended, so that its child inherits neither a lock
/// that is taken meanwhile nor work that is half done. A thread has at most one at a time.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

}  // namespace tenon
