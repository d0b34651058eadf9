// Pinning the objects of running steps. residency_loads.cpp has the loads and the evictions.
#include "prepare/loading/residency.hpp"

namespace tenon::prepare {

void Residency::enroll(PlanWeights& plan) {
  if (const std::optional<size_t>& limit = context_.settings.budget) {
    const auto largest = std::ranges::max_element(plan.steps, {}, bytes_needed);
    const bool has_steps = !plan.steps.empty();
    const size_t needed = fixed_bytes_ + (has_steps ? bytes_needed(*largest) : 0);
    if (needed > *limit) {
      fail_input("the memory budget is {} bytes, but {} needs {} bytes", *limit,
                 has_steps ? "the step " + in_quotes(largest->name) : "the model", needed);
    }
  }
  const Lock lock(mutex_);
  current_ = plans_.emplace_back(&plan);
  for (const StepWeights& step : plan.steps) {
    for (const auto& object : step.objects) {
      object->uses.push_back(&step);
      if (objects_.insert(object).second) total_bytes_ += object->bytes;
    }
  }
}

void Residency::withdraw(PlanWeights& plan) {
  const Lock lock(mutex_);
  std::erase(plans_, &plan);
  if (current_ == &plan) current_ = nullptr;
  const auto is_own = [&](const StepWeights* use) { return &use->plan_weights == &plan; };
  for (const StepWeights& step : plan.steps) {
    for (const auto& object : step.objects) {
      if (std::erase_if(object->uses, is_own) > 0) drop_if_unused(object);
    }
  }
}

size_t Residency::budget() const {
  const size_t limit = context_.settings.budget.value_or(SIZE_MAX);
  return limit - std::min<size_t>(limit, fixed_bytes_);
}

bool Residency::is_over_budget() const { return total_bytes_ > budget() || evictions_ > 0; }

bool Residency::must_evict() const {
  const Lock lock(mutex_);
  return is_over_budget();
}

bool Residency::any_of(const StepWeights& step,
                       const std::function<bool(const Prepared&)>& condition) const {
  const Lock lock(mutex_);
  return std::ranges::any_of(step.objects, [&](const auto& object) { return condition(*object); });
}

void Residency::pin(const StepWeights& step, Demand demand) {
  Lock lock(mutex_);
  const size_t work = claim(lock, step);
  PlanWeights& plan = step.plan_weights;
  plan.next_step = (step.position + 1) % plan.steps.size();
  current_ = &plan;
  try {
    if (demand == Demand::step && is_over_budget()) look_ahead(plan);
    await_objects(lock, step, demand);
  } catch (...) {
    claimed_bytes_ -= work;
    plan.next_step = 0;
    release(step);
    throw;
  }
  claimed_bytes_ -= work;
  if (work > 0) unpinned_.notify_all();
  start_prefetches();
  if (!context_.settings.budget && !context_.trace) step.is_resident = true;
}

/// Waits until the budget has room for this step beside the others that are running, and pins its
/// objects. Returns the bytes that it claimed for making those that are missing.
size_t Residency::claim(Lock& lock, const StepWeights& step) {
  size_t work = 0;
  unpinned_.wait(lock, [&] {
    size_t more = work = 0;
    for (const auto& object : step.objects) {
      if (object->pins == 0) more += object->bytes;
      if (!object->is_resident) work = std::max(work, object->work_bytes);
    }
    return claimed_bytes_ == 0 || claimed_bytes_ + more + work <= budget();
  });
  claimed_bytes_ += work;
  ++clock_;
  for (const auto& object : step.objects) {
    if (object->pins++ == 0) claimed_bytes_ += object->bytes;
    object->last_use = clock_;
  }
  return work;
}

void Residency::await_objects(Lock& lock, const StepWeights& step, Demand demand) {
  const Priority priority = context_.settings.tuning.priorities != 0 ? demanded : 0;
  while (true) {
    Task own;
    Task obstacle;
    // A load that began before this wait may fail for a reason that has since passed, so its
    // failure leads to another attempt and not to an error.
    bool is_inherited = false;
    for (const auto& object : step.objects) {
      if (object->is_resident) continue;
      if (!own) is_inherited = object->load != nullptr;
      if (!object->load && !obstacle) {
        const auto load = std::make_shared<Load>(context_, object);
        if (make_room(object->bytes + load->work_bytes(), 0, obstacle)) {
          start(load, priority, demand == Demand::by_caller);
        } else if (!obstacle) {
          fail_system("the memory budget has no room for {}", in_quotes(object->recipe.name()));
        }
      }
      if (!own) own = object->load;
    }
    if (!own && !obstacle) return;

    // No prefetch may take the room that this step is waiting for.
    starved_steps_ += obstacle ? 1 : 0;
    start_prefetches();
    lock.unlock();
    const Failure failure = context_.scheduler.wait(own ? own : obstacle, current_deadline());
    lock.lock();
    starved_steps_ -= obstacle ? 1 : 0;
    if (own && failure && !is_inherited) failure->raise();
    if (failure) check_deadline();
  }
}

void Residency::unpin(const StepWeights& step) {
  const Lock lock(mutex_);
  release(step);
  start_prefetches();
}

void Residency::release(const StepWeights& step) {
  for (const auto& object : step.objects) {
    if (--object->pins == 0) claimed_bytes_ -= object->bytes;
  }
  unpinned_.notify_all();
}

void Residency::check_table(const std::shared_ptr<Prepared>& table) {
  while (table->has_unchecked_blocks && !table->unchecked_entry->check_all()) {
    Lock lock(mutex_);
    const auto mend = [this, table] {
      if (!mend_table(context_, *table)) return;
      const Lock mended(mutex_);
      start_write(table, table->unchecked_entry->label(), table->tensor);
    };
    const auto end = [this, table](const Failure& /*failure*/) {
      const Lock ended(mutex_);
      table->mending = nullptr;
    };
    if (!table->mending) {
      table->mending = context_.scheduler.submit({.name = "mend " + table->recipe.name(),
                                                  .resource = Resource::read_storage,
                                                  .priority = demanded,
                                                  .run = mend,
                                                  .finish = end});
    }
    const Task task = table->mending;
    lock.unlock();
    if (const auto failure = context_.scheduler.wait(task)) failure->raise();
  }
  table->has_unchecked_blocks = false;
}

std::optional<Clock::time_point> Residency::last_arrival() const {
  const Lock lock(mutex_);
  const bool are_made =
      std::ranges::all_of(objects_, [](const auto& x) { return x->was_made.load(); });
  return are_made ? std::optional(last_arrival_) : std::nullopt;
}

void Residency::report(Stats& stats) const {
  context_.report(stats);
  const Lock lock(mutex_);
  stats.bytes["objects"] = static_cast<int64_t>(total_bytes_ + fixed_bytes_);
  stats.bytes["resident"] = static_cast<int64_t>(used_bytes_ + fixed_bytes_);
  stats.bytes["peak_resident"] = static_cast<int64_t>(peak_used_bytes_ + fixed_bytes_);
  stats.bytes["in_flight"] = static_cast<int64_t>(bytes_in_flight_);
  stats.bytes["peak_in_flight"] = static_cast<int64_t>(peak_bytes_in_flight_);
  stats.counts["objects"] = std::ssize(objects_);
  stats.counts["evictions"] = evictions_;
  stats.counts["reloads"] = reloads_;
}

void Residency::before_fork() {
  context_.scheduler.pause();
  mutex_.lock();
  context_.scheduler.lock_for_fork();
}

void Residency::after_fork(bool is_child) {
  context_.scheduler.resume(is_child);
  const Lock lock(mutex_, std::adopt_lock);
  if (!is_child) return;
  // The steps that other threads were running do not exist here.
  for (const auto& object : objects_) object->pins = 0;
  claimed_bytes_ = 0;
  starved_steps_ = 0;
  std::construct_at(&unpinned_);
}

}  // namespace tenon::prepare
