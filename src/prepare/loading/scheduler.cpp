#include "prepare/loading/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "system/float_environment.hpp"

namespace tenon::prepare {

struct TaskState {
  enum class Phase { blocked, ready, running, done };

  Job job;
  std::uint64_t number = 0;
  bool counts_as_urgent = false;
  Phase phase = Phase::blocked;
  int blockers = 0;
  std::list<Task> dependents;
  std::list<Task>::iterator place;
  std::set<Task>::node_type ticket;  ///< Its node for the ready set, allocated by `submit`.
  Failure failure;
};
using Phase = TaskState::Phase;

namespace {

Failure failure_of(const std::function<void()>& run) noexcept try {
  const auto fault = [](ErrorKind kind, const char* message) {
    return Fault{kind, std::make_shared<const std::string>(message)};
  };
  try {
    const DefaultFloatEnvironment environment;
    run();
    return std::nullopt;
  } catch (const Error& error) {
    return fault(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return Fault();
  } catch (const std::exception& error) {
    return fault(ErrorKind::system, error.what());
  }
} catch (const std::bad_alloc&) {
  return Fault();
}

}  // namespace

const char* name_of(Resource resource) {
  static constexpr std::array<const char*, resource_count> names{
      "read_cached", "read_storage", "page_in", "compute", "device", "write"};
  return names[static_cast<int>(resource)];
}

bool Scheduler::MoreUrgent::operator()(const Task& a, const Task& b) const {
  return std::pair(a->job.priority, a->number) < std::pair(b->job.priority, b->number);
}

Scheduler::Scheduler(const Bounds& bounds, Trace* trace) : bounds_(bounds), trace_(trace) {}

Scheduler::~Scheduler() {
  end_threads();
  // Tasks and their dependents hold each other by shared_ptr, so break the cycles.
  for (const Task& task : unfinished_) *task = {};
}

Scheduler::Class& Scheduler::class_of(const Task& task) {
  return classes_[static_cast<int>(task->job.resource)];
}

Task Scheduler::submit(Job job) {
  auto task = std::make_shared<TaskState>();
  task->job = std::move(job);
  std::set<Task> ticket{task};
  std::list<Task> links(task->job.after.size(), task);
  const std::lock_guard lock(mutex_);
  task->place = unfinished_.insert(unfinished_.end(), task);
  // Nothing can fail from here on.
  task->ticket = ticket.extract(task);
  task->number = submitted_++;
  for (const Task& earlier : task->job.after) {
    if (earlier->phase == Phase::done) {
      if (earlier->failure) task->failure = earlier->failure;
      continue;
    }
    ++task->blockers;
    earlier->dependents.splice(earlier->dependents.end(), links, links.begin());
    task->job.is_lazy = task->job.is_lazy || earlier->job.is_lazy;
    raise(earlier, task->job.priority);
  }
  task->counts_as_urgent = !task->job.is_lazy && task->job.priority < when_idle;
  for_threads_ += task->job.is_lazy ? 0 : 1;
  urgent_ += task->counts_as_urgent ? 1 : 0;
  if (task->blockers == 0) make_ready(task);
  if (!task->job.is_lazy) dispatch();
  return task;
}

void Scheduler::make_ready(const Task& task) {
  task->phase = Phase::ready;
  if (!task->job.is_lazy) class_of(task).ready.insert(std::move(task->ticket));
}

void Scheduler::raise(const Task& task, Priority priority) {
  if (task->phase == Phase::done || task->job.priority <= priority) return;
  auto ticket = class_of(task).ready.extract(task);
  task->job.priority = priority;
  class_of(task).ready.insert(std::move(ticket));
  for (const Task& earlier : task->job.after) raise(earlier, priority);
}

/// The most urgent task that the bounds let start now.
Task Scheduler::next_admitted() const {
  Task best;
  if (is_paused_ || admitted_ >= bounds_.overall) return best;
  for (std::size_t i = 0; i < resource_count; ++i) {
    const Class& own = classes_[i];
    if (own.ready.empty() || own.running >= bounds_.each[i]) continue;
    if (!best || MoreUrgent()(*own.ready.begin(), best)) best = *own.ready.begin();
  }
  return best && best->job.priority >= when_idle && urgent_ > 0 ? nullptr : best;
}

/// Starts a thread for the next task, unless its class has an idle thread. The thread that takes
/// the task calls this again, for the task after it.
void Scheduler::dispatch() {
  changed_.notify_all();
  const Task task = next_admitted();
  if (!task || class_of(task).threads > class_of(task).running) return;
  workers_.remove_if([](Worker& worker) {
    if (worker.has_ended) worker.thread.join();
    return worker.has_ended;
  });
  try {
    std::list<Worker> hired(1);
    Worker& worker = hired.front();
    worker.thread = std::thread(&Scheduler::serve, this, task->job.resource, std::ref(worker));
    workers_.splice(workers_.end(), hired);
    ++class_of(task).threads;
    ++class_of(task).threads_started;
  } catch (const std::exception&) {
    bounds_.overall = 0;
  }
}

void Scheduler::serve(Resource resource, Worker& self) {
  Class& own = classes_[static_cast<int>(resource)];
  Lock lock(mutex_);
  while (for_threads_ > 0 && bounds_.overall > 0) {
    const Task task = next_admitted();
    if (!task || task->job.resource != resource) {
      changed_.wait(lock);
      continue;
    }
    ++own.running;
    ++admitted_;
    execute(lock, task);
    --own.running;
    --admitted_;
    dispatch();
  }
  --own.threads;
  self.has_ended = true;
  changed_.notify_all();
}

void Scheduler::execute(Lock& lock, const Task& task) {
  Job& job = task->job;
  class_of(task).ready.erase(task);
  task->ticket = {};
  task->phase = Phase::running;
  ++running_;
  dispatch();
  const Priority priority = job.priority;
  const Clock::time_point start = Clock::now();
  Failure failure = task->failure;
  lock.unlock();
  if (const auto run = std::exchange(job.run, nullptr); !failure) failure = failure_of(run);
  if (trace_ != nullptr) trace_->add(job.name, name_of(job.resource), priority, start);
  if (const auto finish = std::exchange(job.finish, nullptr)) finish(failure);
  lock.lock();

  --running_;
  for_threads_ -= job.is_lazy ? 0 : 1;
  urgent_ -= task->counts_as_urgent ? 1 : 0;
  task->phase = Phase::done;
  task->failure = std::move(failure);
  job.after.clear();
  for (const Task& later : std::exchange(task->dependents, {})) {
    if (task->failure) later->failure = task->failure;
    if (--later->blockers == 0) make_ready(later);
  }
  unfinished_.erase(task->place);
}

/// A task that a thread waiting for `task` may run itself now: `task` or a dependency. Or null.
Task Scheduler::find_own_work(const Task& task) const {
  if (task->phase == Phase::ready) {
    const Job& job = task->job;
    const bool helps = job.resource == Resource::compute && bounds_.heeds_demand;
    return helps || job.is_lazy || bounds_.overall == 0 ? task : nullptr;
  }
  if (task->phase != Phase::blocked) return nullptr;
  for (const Task& earlier : task->job.after) {
    if (Task found = find_own_work(earlier)) return found;
  }
  return nullptr;
}

Failure Scheduler::wait(const Task& task, const Deadline* deadline) {
  Lock lock(mutex_);
  if (bounds_.heeds_demand) raise(task, demanded);
  for (bool has_news = true; task->phase != Phase::done;) {
    if (const Task own = is_paused_ ? nullptr : find_own_work(task)) {
      execute(lock, own);
      dispatch();
    } else if (std::exchange(has_news, false)) {
      dispatch();
    } else if (deadline == nullptr) {
      changed_.wait(lock);
    } else if (changed_.wait_until(lock, deadline->time) == std::cv_status::timeout) {
      return Fault{ErrorKind::system, std::make_shared<const std::string>(deadline->message())};
    }
  }
  return task->failure;
}

void Scheduler::drain(Lazy lazy) {
  Lock lock(mutex_);
  const auto counts = [&](const Task& task) { return lazy == Lazy::run || !task->job.is_lazy; };
  for (auto first = unfinished_.begin();
       (first = std::ranges::find_if(unfinished_, counts)) != unfinished_.end();) {
    const Task oldest = *first;
    lock.unlock();
    wait(oldest);
    lock.lock();
  }
  join_threads(lock);
}

void Scheduler::end_threads() {
  Lock lock(mutex_);
  bounds_.overall = 0;
  join_threads(lock);
}

/// Waits for the threads to end, but returns early if another caller gives them more work.
void Scheduler::join_threads(Lock& lock) {
  changed_.notify_all();
  const auto have_ended = [&] { return std::ranges::all_of(workers_, &Worker::has_ended); };
  changed_.wait(lock, [&] { return have_ended() || (for_threads_ > 0 && bounds_.overall > 0); });
  if (!have_ended()) return;
  for (Worker& worker : workers_) worker.thread.join();
  workers_.clear();
}

void Scheduler::pause() {
  Lock lock(mutex_);
  is_paused_ = true;
  changed_.wait(lock, [&] { return running_ == 0; });
}

void Scheduler::resume(bool is_child) {
  const Lock lock(mutex_, std::adopt_lock);
  is_paused_ = false;
  if (!is_child) return dispatch();
  // The parent's threads do not exist here. New ones start at the next demand.
  for (Worker& worker : workers_) std::construct_at(&worker.thread);
  workers_.clear();
  for (Class& own : classes_) own.threads = 0;
  std::construct_at(&changed_);
}

std::array<int, resource_count> Scheduler::threads_started() const {
  const std::lock_guard lock(mutex_);
  std::array<int, resource_count> counts{};
  std::ranges::transform(classes_, counts.begin(), &Class::threads_started);
  return counts;
}

}  // namespace tenon::prepare
