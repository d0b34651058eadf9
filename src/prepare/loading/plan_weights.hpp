// The objects that each step of a plan needs, in the order of the steps.
#pragma once

#include <deque>

#include "prepare/loading/object.hpp"
#include "prepare/loading/step_weights.hpp"

namespace tenon::prepare {

class Residency;

/// The Residency tracks these objects for as long as the PlanWeights lives.
struct PlanWeights {
  explicit PlanWeights(std::shared_ptr<Residency> owner) : residency(std::move(owner)) {}
  PlanWeights(const PlanWeights&) = delete;
  PlanWeights& operator=(const PlanWeights&) = delete;
  ~PlanWeights();

  /// Each object once, in the order of first use.
  std::vector<std::shared_ptr<Prepared>> objects() const;

  const std::shared_ptr<Residency> residency;
  std::deque<StepWeights> steps;

  // These belong to the Residency, under its lock.
  size_t next_step = 0;       ///< Of the run that is under way; 0 between runs.
  std::deque<size_t> wanted;  ///< Steps to prefetch for.
};

/// A step's peak memory: all its objects, and the most temporary memory that making one needs.
size_t bytes_needed(const StepWeights& step);

/// A candidate for eviction. `rank_victims` lists the objects of idle plans first, least recently
/// used first. Those of running plans follow, furthest next use first: a plan reads its objects in
/// a cycle, on which LRU would never hit.
struct Victim {
  static constexpr size_t idle = SIZE_MAX;

  Prepared* object;
  size_t steps_to_next_use;
};
std::vector<Victim> rank_victims(const std::set<std::shared_ptr<Prepared>>& objects,
                                 const PlanWeights* current);

}  // namespace tenon::prepare
