// Loading a Store's objects, from a frozen plan to the end of preparation.
#include "prepare/loading/residency.hpp"
#include "prepare/store.hpp"
#include "system/process_watch.hpp"

namespace tenon::prepare {
namespace {

bool is_unfinished(const Prepared& object) {
  return !object.was_made || object.has_unchecked_blocks;
}

bool lacks_entry(const Prepared& object) {
  return object.is_cacheable() && !object.was_made && !object.has_entry;
}

/// The stored tensors that reloading evicted objects will need. Empty if nothing is evicted, or if
/// the objects can be reloaded from the cache.
std::vector<Source> sources_for_reloads(const PlanWeights& plan_weights) {
  const LoadContext& context = plan_weights.residency->context();
  std::vector<Source> sources;
  if (plan_weights.residency->must_evict() &&
      (!context.cache || context.counters.failed_writes > 0)) {
    for (const auto& object : plan_weights.objects())
      std::ranges::copy(object->recipe.sources(), std::back_inserter(sources));
  }
  return sources;
}

}  // namespace

Store::Store(Settings settings)
    : residency_(std::make_shared<Residency>(std::move(settings))),
      watch_(std::make_unique<ProcessWatch>(ProcessWatch::Handlers{
          [this] { residency_->before_fork(); },
          [this](bool is_child) { residency_->after_fork(is_child); }, [this] { close(); }})) {}

Store::~Store() { close(); }

void Store::begin(PlanWeights& plan_weights) {
  LoadContext& context = residency_->context();
  size_t missing_bytes = 0;
  for (const auto& object : plan_weights.objects())
    missing_bytes += object->was_made ? 0 : object->bytes;
  const bool is_little = residency_->backups().is_little(missing_bytes);
  // With no cache, an object that is packed now and then evicted would have to be packed again.
  const bool is_in_vain = residency_->must_evict() && !context.cache;
  if (is_little || (!context.settings.background && !is_in_vain)) {
    visit(plan_weights, is_unfinished, true);
  } else if (context.settings.prefetches()) {
    residency_->prefetch(plan_weights);
  }
  keep(sources_for_reloads(plan_weights));
}

void Store::visit(const PlanWeights& plan_weights, Selection is_wanted, bool by_caller) {
  using Demand = Residency::Demand;
  for (const StepWeights& step : plan_weights.steps) {
    if (!residency_->any_of(step, is_wanted)) continue;
    residency_->pin(step, by_caller ? Demand::by_caller : Demand::alone);
    const auto unpin = [this](const StepWeights* pinned) { residency_->unpin(*pinned); };
    const std::unique_ptr<const StepWeights, decltype(unpin)> pinned(&step, unpin);
    for (const auto& object : step.objects) residency_->check_table(object);
  }
}

bool Store::may_evict() const { return residency_->context().settings.budget.has_value(); }

void Store::keep(const std::vector<Source>& tensors) {
  LoadContext& context = residency_->context();
  for (const Task& task : residency_->backups().keep(tensors)) context.scheduler.wait(task);
  if (!context.settings.background) context.scheduler.drain();
}

std::vector<std::shared_ptr<PlanWeights>> Store::plans() {
  const std::lock_guard lock(plans_mutex_);
  std::vector<std::shared_ptr<PlanWeights>> living;
  for (const auto& plan_weights : plans_) {
    if (auto held = plan_weights.lock()) living.push_back(std::move(held));
  }
  return living;
}

void Store::wait_until_prepared() {
  LoadContext& context = residency_->context();
  if (context.cache || !residency_->must_evict()) {
    for (const auto& plan_weights : plans()) visit(*plan_weights, is_unfinished, false);
  }
  context.scheduler.drain();
  // The temporary memory for packing may have forced evictions even though all the objects fit.
  for (const auto& plan_weights : plans()) keep(sources_for_reloads(*plan_weights));
  context.scheduler.drain();
  double unset = 0;
  prepared_seconds_.compare_exchange_strong(unset, context.settings.seconds_until(Clock::now()));
}

void Store::close() noexcept {
  LoadContext& context = residency_->context();
  try {
    if (context.cache && context.counters.failed_writes == 0 &&
        context.settings.tuning.prefetch != 0) {
      for (const auto& plan_weights : plans()) visit(*plan_weights, lacks_entry, false);
    }
  } catch (const std::exception&) {
    // The entry stays missing. The next load of the model reports the error, if it recurs.
  }
  if (context.cache) context.scheduler.drain(Scheduler::Lazy::skipped);
  context.scheduler.end_threads();
}

ReadState Store::read_state_of(const StoredTensor& tensor) const {
  return residency_->context().sources.read_state_of(tensor);
}

void Store::report(Stats& stats) const {
  residency_->report(stats);
  if (const auto arrival = residency_->last_arrival()) {
    stats.seconds["weights_ready"] = residency_->context().settings.seconds_until(*arrival);
  }
  if (prepared_seconds_ > 0) stats.seconds["prepared"] = prepared_seconds_;
}

std::string Store::trace() const {
  const Trace* trace = residency_->context().trace.get();
  if (trace == nullptr) fail_input("there is no trace, because the option \"trace\" was not set");
  return trace->json();
}

}  // namespace tenon::prepare
