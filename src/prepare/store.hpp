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

  /// Use these only during a Hold. While `needs_checks`, call `check` on bytes before reading them.
  const Tensor& tensor() const { return prepared_->tensor; }
  bool needs_checks() const { return prepared_->has_unchecked_blocks; }
  void check(size_t start, size_t length) const;

 private:
  Residency& residency_;
  std::shared_ptr<Prepared> prepared_;
};

/// Plans share an object by its key: the digest of its recipe, and its packing. An object lives as
/// long as some plan holds it.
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
  /// Nothing if the constant is small, computed or not in a byte source. Use `declare` then.
  std::optional<Table> declare_table(const ir::Graph& graph, ir::NodeId id);
  /// An object that the back end has made itself, outside the budget.
  Object adopt(Tensor tensor);
  /// The objects that were declared since the last call of `take_declared`.
  std::vector<Object> take_declared();
  /// Steps are added in the order in which they run. Null if there is nothing to wait for.
  const StepWeights* add_step(const std::string& name, std::span<const Object> objects);

  /// Packs a constant's value now, for a back end that needs the result while it plans. The object
  /// is never cached or evicted.
  Object packed(const ir::Graph& graph, ir::NodeId id, const std::string& packing,
                FunctionRef<Tensor(const Tensor&)> pack);

  /// Whether objects may be evicted and reloaded, and so have a new address at each Hold.
  bool may_evict() const;

  /// Makes backup copies of the tensors, so that later plans can read them even if the model's
  /// files change.
  void keep(const std::vector<Source>& tensors);
  /// Makes and checks every object, unless they exceed the budget and there is no cache to hold
  /// them. Returns when all cache entries are written and all threads have ended.
  void wait_until_prepared();
  /// Completes the cache's entries, and drops all other background work.
  void close() noexcept;

  ReadState read_state_of(const StoredTensor& tensor) const;
  void report(Stats& stats) const;
  /// The trace as JSON. Throws unless tracing is on.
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
