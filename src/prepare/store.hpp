// The prepared objects of one model. A back end declares them as it plans, and they are made
// afterwards: from the cache or from their sources, in the background or on demand.
#pragma once

#include "base/function_ref.hpp"
#include "prepare/loading/object.hpp"
#include "prepare/loading/settings.hpp"
#include "prepare/loading/step_weights.hpp"
#include "tenon/stats.hpp"

namespace tenon {
class ProcessWatch;
}

namespace tenon::prepare {

class Residency;

/// A large constant of which a run reads few rows, such as an embedding.
class Table {
 public:
  Table(Residency& residency, std::shared_ptr<Prepared> prepared)
      : residency_(residency), prepared_(std::move(prepared)) {}

  /// Both are for use under a Hold. No byte may be read before `check` has covered it.
  const Tensor& tensor() const { return prepared_->tensor; }
  bool needs_checks() const { return prepared_->has_unchecked_blocks; }
  void check(size_t start, size_t length) const;

 private:
  Residency& residency_;
  std::shared_ptr<Prepared> prepared_;
};

/// Plans share an object by its key: the digest of its recipe, and its packing. It lives as long as
/// some plan holds it.
class Store {
 public:
  explicit Store(Settings settings = {});
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  /// Calls `build`, which declares one plan's objects and steps, then freezes the plan's manifest
  /// and starts on its objects. The plan keeps the result.
  std::shared_ptr<PlanWeights> plan(FunctionRef<void()> build);

  // For use within `build`.

  /// The value of a constant node.
  Object declare(const ir::Graph& graph, ir::NodeId id);
  /// The values of constant nodes, packed.
  Object declare(const ir::Graph& graph, std::span<const ir::NodeId> ids, Packing packing);
  /// Nothing if the constant is better had whole.
  std::optional<Table> declare_table(const ir::Graph& graph, ir::NodeId id);
  /// An object that the back end has made itself, outside the budget.
  Object adopt(Tensor tensor);
  /// The objects that were declared since it was last called.
  std::vector<Object> take_declared();
  /// Steps are added in the order in which they run. Null if there is nothing to wait for.
  const StepWeights* add_step(const std::string& name, std::span<const Object> objects);

  /// The eager path, for a back end that cannot wait: `pack` of a constant's value, made now.
  /// It is never cached or evicted.
  Object packed(const ir::Graph& graph, ir::NodeId id, const std::string& packing,
                FunctionRef<Tensor(const Tensor&)> pack);

  /// Whether an object may be somewhere else at each Hold.
  bool may_evict() const;

  /// Makes sure that later plans can read these, whatever happens to the model's files.
  void keep(const std::vector<Source>& tensors);
  /// Makes and checks every object that the budget has room for, or the cache. Returns when all
  /// entries are written and all threads have ended.
  void wait_until_prepared();
  /// Completes the cache's entries, and drops all other background work.
  void close() noexcept;

  Fate fate_of(const StoredTensor& tensor) const;
  void report(Stats& stats) const;
  /// Throws unless the settings asked for one.
  std::string trace() const;

 private:
  struct Planning;
  using Key = std::tuple<Digest, std::string, bool>;
  using Selection = bool (*)(const Prepared&);

  Object declare(Recipe recipe, Packing packing, bool is_table);
  void begin(PlanWeights& plan_weights);
  void visit(const PlanWeights& plan_weights, Selection is_wanted, bool by_caller);
  std::vector<std::shared_ptr<PlanWeights>> plans();

  std::shared_ptr<Residency> residency_;
  std::mutex mutex_;  // Held while a plan is built.
  Planning* planning_ = nullptr;
  std::map<Key, std::weak_ptr<Prepared>> objects_;
  std::map<Key, std::weak_ptr<const Tensor>> eager_objects_;
  std::mutex plans_mutex_;
  std::vector<std::weak_ptr<PlanWeights>> plans_;
  std::atomic<double> prepared_seconds_ = 0;
  std::unique_ptr<ProcessWatch> watch_;
};

}  // namespace tenon::prepare
