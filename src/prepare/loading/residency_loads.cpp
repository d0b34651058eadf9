// The Residency's loads, evictions and cache writes. Its lock is held throughout, except in tasks.
#include <numeric>
#include <utility>

#include "prepare/loading/residency.hpp"

namespace tenon::prepare {
namespace {

// Under a budget, a prefetch may evict other objects only if its step is nearer than this.
constexpr size_t most_steps_ahead = 8;

size_t bytes_read_by(const Load& load) { return load.reads() ? load.object->bytes : 0; }

}  // namespace

void Residency::prefetch(PlanWeights& plan) {
  const Lock lock(mutex_);
  plan.wanted.resize(plan.steps.size());
  std::iota(plan.wanted.begin(), plan.wanted.end(), 0);
  if (context_.settings.tuning.priorities == 0) {
    std::ranges::sort(plan.wanted, {}, [](size_t step) { return digest_of(std::to_string(step)); });
  }
  start_prefetches();
}

/// Chooses the next steps to prefetch for. Each object that a prefetch evicts must be loaded again
/// in the next run, so this looks only far enough ahead to keep the readers busy.
void Residency::look_ahead(PlanWeights& plan) {
  if (!context_.settings.prefetches()) return;
  if (evictions_ == 0 && !plan.wanted.empty()) return;
  plan.wanted.clear();
  size_t bytes = 0;
  const size_t most_bytes = std::min(ahead_bytes_, budget() / 4);
  for (size_t step = plan.next_step; step > 0 && step < plan.steps.size() &&
                                     plan.wanted.size() < most_steps_ahead && bytes < most_bytes;
       ++step) {
    plan.wanted.push_back(step);
    for (const auto& object : plan.steps[step].objects) bytes += object->bytes;
  }
}

void Residency::start_prefetches() {
  if (starved_steps_ > 0) return;
  for (PlanWeights* plan : plans_) {
    for (; !plan->wanted.empty(); plan->wanted.pop_front()) {
      const StepWeights& step = plan->steps[plan->wanted.front()];
      const auto is_under_way = [&](const auto& object) { return try_prefetch(object, step); };
      if (!std::ranges::all_of(step.objects, is_under_way)) break;
    }
    // With no load under way, no memory is about to be freed. The plan's steps will ask for their
    // objects again as they run.
    if (loads_ == 0) plan->wanted.clear();
  }
}

bool Residency::try_prefetch(const std::shared_ptr<Prepared>& object, const StepWeights& use) {
  if (object->is_resident || object->load || object->has_failed) return true;
  if (bytes_in_flight_ >= ahead_bytes_) return false;
  const PlanWeights& plan = use.plan_weights;
  const size_t steps = (use.position + plan.steps.size() - plan.next_step) % plan.steps.size();
  const bool may_evict = &plan == current_ && steps < most_steps_ahead;
  try {
    const auto load = std::make_shared<Load>(context_, object);
    Task obstacle;
    if (!make_room(object->bytes + load->work_bytes(), may_evict ? steps + 1 : SIZE_MAX, obstacle))
      return false;
    const bool has_order = context_.settings.tuning.priorities != 0;
    start(load, has_order ? static_cast<Priority>(use.position) : 0, false);
  } catch (const std::exception&) {
    object->has_failed = true;  // The step that needs it will try again, and report the error.
  }
  return true;
}

bool Residency::make_room(size_t bytes, size_t steps, Task& obstacle) {
  const size_t budget = this->budget();
  if (used_bytes_ + bytes <= budget) return true;
  std::vector<Prepared*> chosen;
  size_t staying = used_bytes_;
  for (const auto& [object, steps_to_next_use] : rank_victims(objects_, current_)) {
    if (staying + bytes <= budget || steps_to_next_use < steps) break;
    chosen.push_back(object);
    staying -= object->bytes;
    // An object whose cache entry is still being written stays until it can be reloaded from there.
    if (!obstacle) obstacle = object->write;
  }
  if (staying + bytes > budget) {
    for (const auto& object : objects_) {
      if (object->load || (object->write && !obstacle))
        obstacle = object->load ? object->load : object->write;
    }
    return false;
  }
  if (obstacle) return false;
  for (Prepared* object : chosen) evict(*object);
  evictions_ += std::ssize(chosen);
  return true;
}

// A language model's embedding table is often its last layer too. Making both objects at once reads
// that tensor once, and frees its buffer before the other weights need their memory.
void Residency::start(const std::shared_ptr<Load>& load, Priority priority, bool is_lazy) {
  SharedReads shared;
  start_alone(load, priority, is_lazy, shared);
  if (shared.empty() || is_lazy || context_.settings.budget || !context_.settings.prefetches())
    return;
  const auto is_shared = [&](const Source& tensor) { return shared.contains(tensor); };
  for (const auto& other : objects_) {
    if (other->is_resident || other->load || other->has_failed ||
        std::ranges::none_of(other->recipe.sources(), is_shared))
      continue;
    try {
      start_alone(std::make_shared<Load>(context_, other), std::max<Priority>(priority, 0), false,
                  shared);
    } catch (const std::exception&) {
      other->has_failed = true;  // The step that needs it will try again, and report the error.
    }
  }
}

void Residency::start_alone(const std::shared_ptr<Load>& load, Priority priority, bool is_lazy,
                            SharedReads& shared) {
  Prepared& object = *load->object;
  object.load =
      load->start(priority, is_lazy, staging_, shared, [this, load](const Failure& failure) {
        const Lock lock(mutex_);
        finish(*load, failure.has_value());
      });
  object.has_entry = load->entry != nullptr;
  used_bytes_ += object.bytes + load->work_bytes();
  bytes_in_flight_ += bytes_read_by(*load);
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  peak_bytes_in_flight_ = std::max(peak_bytes_in_flight_, bytes_in_flight_);
  if (load->reads()) ahead_bytes_ = context_.settings.tuning.of(*load->reads()).ahead_bytes;
  ++loads_;
}

void Residency::finish(Load& load, bool has_failed) noexcept {
  Prepared& object = *load.object;
  used_bytes_ -= load.work_bytes() + (load.result ? 0 : object.bytes);
  bytes_in_flight_ -= bytes_read_by(load);
  --loads_;
  object.load = nullptr;
  object.has_failed = has_failed;
  object.entry_fault = load.entry_fault;
  object.failed_variant = has_failed ? std::nullopt : load.failed_variant;
  object.has_entry = load.entry && load.result;
  if (load.result) {
    object.tensor = *std::exchange(load.result, std::nullopt);
    object.has_unchecked_blocks = object.is_table && load.entry;
    if (object.has_unchecked_blocks) object.unchecked_entry = load.entry;
    object.is_resident = true;
    if (object.was_made.exchange(true)) {
      ++reloads_;
    } else {
      last_arrival_ = Clock::now();
    }
  }
  try {
    follow_up(load, has_failed);
  } catch (const std::bad_alloc&) {
    ++context_.counters.failed_writes;
  }
  load.entry = nullptr;
  load.on_host.reset();
  staging_.take_back(load.loans);
  drop_if_unused(load.object);
  start_prefetches();
  if (loads_ == 0) staging_.clear();
}

void Residency::follow_up(Load& load, bool has_failed) {
  const Prepared& object = *load.object;
  if (object.is_resident) {
    if (load.label && !load.entry) start_write(load.object, *load.label, *load.on_host);
  } else if (!has_failed && object.pins == 0 && !object.uses.empty()) {
    object.uses[0]->plan_weights.wanted.push_front(object.uses[0]->position);
  }

  if (loads_ == 0 && context_.settings.prefetches() && context_.slabs.needs_merging()) {
    context_.scheduler.submit(
        {.name = "merge pages", .resource = Resource::write, .priority = when_idle, .run = [this] {
           context_.slabs.merge();
         }});
  }
  if (loads_ > 0 || !context_.sources.has_unsaved_digests()) return;
  const auto save = [this] { context_.try_writing([&] { context_.sources.save_digests(); }); };
  context_.scheduler.submit({.name = "write digests",
                             .resource = Resource::write,
                             .priority = when_idle - 1,
                             .run = save});
}

void Residency::start_write(const std::shared_ptr<Prepared>& object, const Label& label,
                            const Tensor& packed) {
  // The host keeps its copy of a device's object until this is done.
  const size_t copy_bytes = object->packing.placement ? object->bytes : 0;
  auto write = [this, object, label, packed] {
    const bool is_written =
        context_.try_writing([&] { context_.cache->write(label, bytes_of(packed)); });
    if (is_written) {
      ++context_.counters.writes;
      context_.counters.written_bytes += static_cast<int64_t>(object->bytes);
    } else if (must_evict()) {
      backups_.keep(object->recipe.sources());
    }
    const Lock lock(mutex_);
    object->has_entry = is_written;
    if (is_written) object->entry_fault.reset();
  };
  const auto end = [this, object, copy_bytes](const Failure& /*failure*/) {
    const Lock lock(mutex_);
    used_bytes_ -= copy_bytes;
    object->write = nullptr;
    drop_if_unused(object);
  };
  object->write = context_.scheduler.submit({.name = "write " + object->recipe.name(),
                                             .resource = Resource::write,
                                             .priority = when_idle,
                                             .run = std::move(write),
                                             .finish = end});
  used_bytes_ += copy_bytes;
}

void Residency::evict(Prepared& object) {
  object.tensor = {};
  object.has_unchecked_blocks = false;
  object.unchecked_entry = nullptr;
  object.is_resident = false;
  used_bytes_ -= object.bytes;
}

void Residency::drop_if_unused(const std::shared_ptr<Prepared>& object) {
  if (!object->uses.empty() || object->load || object->write) return;
  if (object->is_resident) evict(*object);
  if (objects_.erase(object) > 0) total_bytes_ -= object->bytes;
}

}  // namespace tenon::prepare
