// The one way that work is spread over threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/function_ref.hpp"

namespace tenon {

/// How many cores this process may use.
int available_cores();

/// A team of threads: the caller alone, a pool, or an executor that the host supplies. The pool
/// starts when it is first needed, and again in the child of a fork.
class Workers {
 public:
  using HostExecutor = std::function<void(int, const std::function<void(int)>&)>;
  using Task = FunctionRef<void(std::int64_t task, int worker)>;

  explicit Workers(int count, HostExecutor executor = nullptr);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  int count() const { return count_; }

  /// Runs `body(task, worker)` for each task in [0, tasks). Calls that overlap in time have
  /// different `worker`s, below `count()`. A caller that finds the pool busy works alone. The
  /// first exception is rethrown once all workers have stopped.
  void parallel_for(std::int64_t tasks, Task body) {
    if (count_ > 1 && tasks > 1) return share(tasks, body);
    for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
  }

 private:
  class Pool;

  void share(std::int64_t tasks, Task body);
  Pool& pool();

  int count_;
  HostExecutor executor_;
  std::atomic<Pool*> pool_ = nullptr;
};

}  // namespace tenon
