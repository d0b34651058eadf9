// Tasks with dependencies, priorities and resource classes. It knows nothing of what they do.
#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>

#include "base/deadline.hpp"
#include "prepare/loading/trace.hpp"
#include "tenon/error.hpp"

namespace tenon::prepare {

/// What a task mostly waits for. Each class has its own threads and limit on running tasks.
enum class Resource {
  read_cached,   ///< Copying a file out of the page cache.
  read_storage,  ///< Reading a file from storage.
  page_in,       ///< Bringing a mapped file in from storage.
  compute,       ///< Packing, and checking digests.
  device,        ///< Copying to a device, and packing there.
  write,
};
inline constexpr std::size_t resource_count = 6;
const char* name_of(Resource resource);

/// Lower numbers go first. A prefetch has the position of the step that needs it.
using Priority = std::int64_t;
inline constexpr Priority demanded = -1;
/// Starts only when every more urgent task has ended.
inline constexpr Priority when_idle = 1'000'000'000;

/// What a task threw. Each thread that waits for the task throws an Error of its own.
struct Fault {
  ErrorKind kind = ErrorKind::system;
  std::shared_ptr<const std::string> message;  ///< Null if the memory ran out.

  [[noreturn]] void raise() const { throw Error(kind, message ? *message : "out of memory"); }
};
using Failure = std::optional<Fault>;

struct TaskState;
using Task = std::shared_ptr<TaskState>;

struct Job {
  std::string name;
  Resource resource = Resource::compute;
  Priority priority = 0;
  /// A lazy task starts no thread. It runs when someone waits for it, on their thread.
  bool is_lazy = false;
  /// The tasks that must end first. They inherit this task's priority if it is more urgent. If any
  /// of them fails, this task fails without running.
  std::vector<Task> after;
  std::function<void()> run;
  /// If set, it is called last, with the failure if there was one. It must not throw.
  std::function<void(const Failure&)> finish;
};

/// Threads start when a task needs one, and end when there are no tasks left for them. Once a task
/// is submitted, the scheduler allocates nothing that it needs to complete it.
class Scheduler {
 public:
  struct Bounds {
    std::array<int, resource_count> each{};
    int overall = 1;  ///< With 0 there are no threads, and every task is lazy.
    bool heeds_demand = true;
  };

  explicit Scheduler(const Bounds& bounds, Trace* trace = nullptr);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// Tasks that have not started are dropped.
  ~Scheduler();

  Task submit(Job job);
  /// Waits for `task`, and raises it and its dependencies to the priority `demanded`. The calling
  /// thread runs those of them that are ready and are `compute` tasks or lazy. Returns the task's
  /// failure, or a timeout failure if the deadline comes first.
  Failure wait(const Task& task, const Deadline* deadline = nullptr);
  enum class Lazy { run, skipped };
  /// Waits for every task, and then for the threads to end.
  void drain(Lazy lazy = Lazy::run);
  /// Ends the threads once their tasks have ended. All other tasks are lazy from then on.
  void end_threads();

  /// Waits until no task is running, and starts none until `resume`.
  void pause();
  /// `lock_for_fork` comes between `pause` and `resume`.
  void lock_for_fork() { mutex_.lock(); }
  void resume(bool is_child);

  std::array<int, resource_count> threads_started() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct MoreUrgent {
    bool operator()(const Task& a, const Task& b) const;
  };
  struct Class {
    std::set<Task, MoreUrgent> ready;  // Without the lazy ones.
    int running = 0;
    int threads = 0;
    int threads_started = 0;
  };
  struct Worker {
    std::thread thread;
    bool has_ended = false;
  };

  Class& class_of(const Task& task);
  void make_ready(const Task& task);
  void raise(const Task& task, Priority priority);
  Task next_admitted() const;
  Task find_own_work(const Task& task) const;
  void dispatch();
  void serve(Resource resource, Worker& self);
  void execute(Lock& lock, const Task& task);
  void join_threads(Lock& lock);

  Bounds bounds_;
  Trace* trace_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Class, resource_count> classes_;
  std::list<Task> unfinished_;
  std::list<Worker> workers_;
  std::uint64_t submitted_ = 0;
  int for_threads_ = 0;  // Unfinished tasks that are not lazy,
  int urgent_ = 0;       // and those of them that come before `when_idle`.
  int admitted_ = 0;     // Running on the threads.
  int running_ = 0;      // Running anywhere.
  bool is_paused_ = false;
};

}  // namespace tenon::prepare
