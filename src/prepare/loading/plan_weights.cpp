#include "prepare/loading/plan_weights.hpp"

#include "prepare/loading/residency.hpp"

namespace tenon::prepare {

PlanWeights::~PlanWeights() { residency->withdraw(*this); }

std::vector<std::shared_ptr<Prepared>> PlanWeights::objects() const {
  std::vector<std::shared_ptr<Prepared>> all;
  std::set<const Prepared*> seen;
  for (const StepWeights& step : steps) {
    for (const auto& object : step.objects) {
      if (seen.insert(object.get()).second) all.push_back(object);
    }
  }
  return all;
}

size_t bytes_needed(const StepWeights& step) {
  size_t bytes = 0;
  size_t work = 0;
  for (const auto& object : step.objects) {
    bytes += object->bytes;
    work = std::max(work, object->work_bytes);
  }
  return bytes + work;
}

std::vector<Victim> rank_victims(const std::set<std::shared_ptr<Prepared>>& objects,
                                 const PlanWeights* current) {
  std::vector<Victim> victims;
  for (const auto& object : objects) {
    if (!object->is_resident || object->pins > 0) continue;
    size_t nearest = Victim::idle;
    for (const StepWeights* use : object->uses) {
      const PlanWeights& plan = use->plan_weights;
      if (&plan != current && plan.next_step == 0) continue;
      nearest = std::min(nearest,
                         (use->position + plan.steps.size() - plan.next_step) % plan.steps.size());
    }
    victims.push_back({object.get(), nearest});
  }
  std::ranges::sort(victims, [](const Victim& a, const Victim& b) {
    return std::tuple(b.steps_to_next_use, a.object->last_use, b.object->bytes) <
           std::tuple(a.steps_to_next_use, b.object->last_use, a.object->bytes);
  });
  return victims;
}

}  // namespace tenon::prepare
