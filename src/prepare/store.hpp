// The prepared objects of one model: constants as they are, and weights as a kernel packed them.
#pragma once

#include <map>
#include <mutex>

#include "base/function_ref.hpp"
#include "ir/graph.hpp"

namespace tenon::prepare {

using Object = std::shared_ptr<const Tensor>;

/// Plans share an object by its key: the digest of its recipe, and the name of its packing. It
/// lives as long as some plan holds it.
class Store {
 public:
  /// Preparing more than `budget` bytes at once is an error.
  explicit Store(std::optional<std::size_t> budget = std::nullopt) : budget_(budget) {}

  /// The value of a constant node.
  Object constant(const ir::Graph& graph, ir::NodeId id);
  /// `pack` of that value. `packing` names the layout, with every setting that affects it.
  Object packed(const ir::Graph& graph, ir::NodeId id, const std::string& packing,
                FunctionRef<Tensor(const Tensor&)> pack);

 private:
  void check_budget(std::size_t more);

  std::optional<std::size_t> budget_;
  std::mutex mutex_;
  std::map<std::pair<Digest, std::string>, std::weak_ptr<const Tensor>> objects_;
  std::size_t sweep_at_ = 0;
};

}  // namespace tenon::prepare
