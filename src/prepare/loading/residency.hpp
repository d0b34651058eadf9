// Decides when each object is loaded and when it is evicted. Memory is set aside before a load
// starts, and for all of a step's objects at once, so no task waits for memory and no two steps
// wait for each other.
#pragma once

#include "prepare/loading/backup_copies.hpp"
#include "prepare/loading/load.hpp"
#include "prepare/loading/plan_weights.hpp"

namespace tenon::prepare {

class Residency {
 public:
  enum class Demand {
    step,       ///< A running step, whose successors are prefetched.
    alone,      ///< With no prefetching.
    by_caller,  ///< Likewise, and on the caller's thread.
  };

  explicit Residency(Settings settings) : context_(std::move(settings)), backups_(context_) {}
  Residency(const Residency&) = delete;
  Residency& operator=(const Residency&) = delete;
  ~Residency() { context_.scheduler.end_threads(); }

  LoadContext& context() { return context_; }
  BackupCopies& backups() { return backups_; }

  /// Refuses a plan that has a step too large for the budget.
  void enroll(PlanWeights& plan);
  void withdraw(PlanWeights& plan);
  /// Reserves part of the budget for an object that cannot be evicted. A negative count frees it.
  void set_aside(int64_t bytes) { fixed_bytes_ += bytes; }
  void prefetch(PlanWeights& plan);
  /// Whether the budget is too small for all the objects at once.
  bool must_evict() const;
  /// Whether `condition` holds for one of the step's objects.
  bool any_of(const StepWeights& step, const std::function<bool(const Prepared&)>& condition) const;

  /// Returns once the step's objects are resident. If one cannot be made, it throws and pins none.
  void pin(const StepWeights& step, Demand demand);
  void unpin(const StepWeights& step);
  /// Checks all the unchecked blocks of a pinned table, and repairs the damaged ones.
  void check_table(const std::shared_ptr<Prepared>& table);

  /// When the last object first became resident. Nothing while some object has never been loaded.
  std::optional<Clock::time_point> last_arrival() const;
  void report(Stats& stats) const;

  void before_fork();
  void after_fork(bool is_child);

 private:
  using Lock = std::unique_lock<std::mutex>;

  size_t claim(Lock& lock, const StepWeights& step);
  void await_objects(Lock& lock, const StepWeights& step, Demand demand);
  void release(const StepWeights& step);
  void look_ahead(PlanWeights& plan);
  void start_prefetches();
  bool try_prefetch(const std::shared_ptr<Prepared>& object, const StepWeights& use);
  /// Makes room for `bytes` by evicting objects that the next `steps` steps do not use. If that
  /// fails it evicts nothing, and `obstacle` may be set to a load or a write to wait for.
  bool make_room(size_t bytes, size_t steps, Task& obstacle);
  void start(const std::shared_ptr<Load>& load, Priority priority, bool is_lazy);
  void start_alone(const std::shared_ptr<Load>& load, Priority priority, bool is_lazy,
                   SharedReads& shared);
  void finish(Load& load, bool has_failed) noexcept;
  /// After a load, schedules the writing of its cache entry and the digests, or another attempt.
  void follow_up(Load& load, bool has_failed);
  void start_write(const std::shared_ptr<Prepared>& object, const Label& label,
                   const Tensor& packed);
  void evict(Prepared& object);
  void drop_if_unused(const std::shared_ptr<Prepared>& object);
  bool is_over_budget() const;
  size_t budget() const;

  LoadContext context_;
  BackupCopies backups_;
  mutable std::mutex mutex_;
  std::condition_variable unpinned_;
  // Idle read buffers are not counted in the budget, so with a budget none are kept.
  Staging staging_{context_.settings.budget ? 0 : Staging::most_kept_bytes};
  std::set<std::shared_ptr<Prepared>> objects_;
  std::vector<PlanWeights*> plans_;
  const PlanWeights* current_ = nullptr;  // The plan that was enrolled or run last.
  std::uint64_t clock_ = 0;               // Counts calls of `pin`, for `last_use`.
  std::atomic<size_t> fixed_bytes_ = 0;
  size_t total_bytes_ = 0;      // Of all objects, resident or not.
  size_t used_bytes_ = 0;       // Resident, or set aside for loads.
  size_t claimed_bytes_ = 0;    // Pinned, or temporary memory for waiting steps.
  size_t bytes_in_flight_ = 0;  // Of the loads that read.
  // The limit on `bytes_in_flight_`, from the tuning of the last kind of read.
  size_t ahead_bytes_ = SIZE_MAX;
  size_t peak_used_bytes_ = 0;
  size_t peak_bytes_in_flight_ = 0;
  int starved_steps_ = 0;
  int loads_ = 0;
  int64_t evictions_ = 0;
  int64_t reloads_ = 0;
  Clock::time_point last_arrival_ = context_.settings.start;
};

}  // namespace tenon::prepare
