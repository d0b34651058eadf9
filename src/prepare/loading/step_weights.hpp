// The weights of one step, and the hold that keeps them in memory while the step runs.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

namespace tenon::prepare {

struct PlanWeights;
struct Prepared;

/// The weights that one step of a plan reads.
struct StepWeights {
  StepWeights(PlanWeights& owner, std::size_t number, std::string step_name,
              std::vector<std::shared_ptr<Prepared>> needed)
      : plan_weights(owner),
        position(number),
        name(std::move(step_name)),
        objects(std::move(needed)) {}

  PlanWeights& plan_weights;
  std::size_t position;
  std::string name;
  std::vector<std::shared_ptr<Prepared>> objects;
  /// All the objects are loaded, and nothing can evict them.
  mutable std::atomic<bool> is_resident = false;
};

/// Waits for a step's objects, and pins them. Once they are resident, it costs one atomic read. A
/// thread may have only one Hold at a time.
class Hold {
 public:
  /// Null stands for a step that needs nothing.
  explicit Hold(const StepWeights* step) {
    if (step != nullptr && !step->is_resident.load(std::memory_order_acquire)) [[unlikely]]
      acquire(*step);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    if (pinned_ != nullptr) [[unlikely]]
      release();
  }

 private:
  void acquire(const StepWeights& step);
  void release();

  const StepWeights* pinned_ = nullptr;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace tenon::prepare
