#include "prepare/loading/step_weights.hpp"

#include "prepare/loading/residency.hpp"

namespace tenon::prepare {

void Hold::acquire(const StepWeights& step) {
  step.plan_weights.residency->pin(step, Residency::Demand::step);
  pinned_ = &step;
  start_ = Clock::now();
}

void Hold::release() {
  Residency& residency = *pinned_->plan_weights.residency;
  residency.unpin(*pinned_);
  if (Trace* trace = residency.context().trace.get()) {
    trace->add(pinned_->name, "inference", demanded, start_);
  }
}

}  // namespace tenon::prepare
