#include "system/parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/deadline.hpp"
#include "system/cpu_quota.hpp"
#include "system/float_environment.hpp"

namespace tenon {
namespace {

// Waking a sleeping thread takes about 50 microseconds, longer than many steps of a graph. So an
// idle worker spins for long enough to bridge a serial step, and then leaves the core to the host.
constexpr auto spin_time = std::chrono::microseconds(300);

void relax() {
#if defined(__SSE2__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <class Condition>
bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < 64; ++i) {
      if (condition()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// Changes in the child of each fork, where the parent's threads do not exist.
int process_generation() {
  static std::atomic<int> generation = 0;
  [[maybe_unused]] static const int hooked = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

/// One parallel_for. Each worker starts on its own share of the tasks, so that consecutive steps
/// find their data in the same core's cache, and then helps with the others' shares.
class Job {
 public:
  Job(std::int64_t tasks, int workers, Workers::Task body)
      : tasks_(tasks), shares_(std::min(workers, most_shares)), body_(body) {
    for (int share = 0; share < shares_; ++share) cursors_[share].next = start(share);
  }

  void work(int worker) {
    const DefaultFloatEnvironment environment;
    const DeadlineScope deadline(deadline_);
    try {
      for (int i = 0; i < shares_; ++i) {
        const int share = (worker + i) % shares_;
        const std::int64_t end = start(share + 1);
        for (auto task = cursors_[share].next++; task < end && !failed_;
             task = cursors_[share].next++) {
          body_(task, worker);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static constexpr int most_shares = 16;
  struct alignas(64) Cursor {
    std::atomic<std::int64_t> next;
  };

  std::int64_t start(int share) const { return tasks_ * share / shares_; }

  std::array<Cursor, most_shares> cursors_;
  std::int64_t tasks_;
  int shares_;
  Workers::Task body_;
  const Deadline* deadline_ = current_deadline();
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

class Workers::Pool {
 public:
  explicit Pool(int count) {
    try {
      for (int worker = 1; worker < count; ++worker) {
        threads_.emplace_back([this, worker] { serve(worker); });
      }
    } catch (const std::exception&) {
      // The threads that did start, and the caller, take over the missing ones' shares.
    }
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  bool is_inherited() const { return generation_ != process_generation(); }

  /// The caller waits only for the workers that have joined the job, never for a sleeper to wake.
  void run(Job& job) {
    if (busy_.exchange(true)) return job.work(0);
    job_ = &job;
    announce();
    job.work(0);
    job_ = nullptr;
    while (!spin_until([&] { return joined_ == 0; })) std::this_thread::yield();
    busy_ = false;
  }

 private:
  void announce() {
    ++round_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
  }

  void serve(int worker) {
    for (std::uint64_t seen = 0; !stopping_;) {
      const auto announced = [&] { return round_ != seen || stopping_; };
      if (!spin_until(announced)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, announced);
        --sleepers_;
      }
      seen = round_;
      ++joined_;
      if (Job* job = job_) job->work(worker);
      --joined_;
    }
  }

  int generation_ = process_generation();
  std::atomic<bool> busy_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<std::uint64_t> round_ = 0;
  std::atomic<int> joined_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> threads_;
};

int available_cores() {
#ifdef __linux__
  static const int quota = cpu_quota().value_or(CPU_SETSIZE);
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return std::min(CPU_COUNT(&cores), quota);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

Workers::Workers(int count, HostExecutor executor)
    : count_(count > 0 ? count : available_cores()), executor_(std::move(executor)) {}

// A pool inherited through fork is abandoned: its threads cannot be joined, and its lock may be
// held for ever.
Workers::~Workers() {
  const Pool* pool = pool_;
  if (pool != nullptr && !pool->is_inherited()) delete pool;
}

Workers::Pool& Workers::pool() {
  Pool* current = pool_;
  if (current != nullptr && !current->is_inherited()) return *current;
  auto fresh = std::make_unique<Pool>(count_);
  return pool_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void Workers::share(std::int64_t tasks, Task body) {
  Job job(tasks, count_, body);
  if (executor_) {
    executor_(count_, [&job](int worker) { job.work(worker); });
  } else {
    pool().run(job);
  }
  job.rethrow();
}

}  // namespace tenon
