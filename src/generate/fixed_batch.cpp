#include "generate/fixed_batch.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "ir/interpreter.hpp"
#include "passes/rewrite.hpp"
#include "tensor/strided.hpp"

namespace tenon::generate {
namespace {

using namespace ir;

bool repeats_along(const Value& constant, int axis) {
  if (const auto* view = constant.node().as<View>();
      view != nullptr && view->axes[axis].source == View::no_source)
    return true;
  const Tensor all = evaluate_constant(constant.builder().graph(), constant.id());
  const int64_t rest = all.shape()[axis] - 1;
  const Tensor earlier = Tensor::copy_of(narrowed(all.view(), axis, 0, rest));
  const Tensor later = Tensor::copy_of(narrowed(all.view(), axis, 1, rest));
  return std::memcmp(earlier.data(), later.data(), earlier.byte_size()) == 0;
}

/// Each constant that repeats for `samples` rows becomes one row and a broadcast, which the program
/// then makes for each sample.
Graph with_shared_rows(const Graph& graph, Facts& facts, const Size& samples) {
  std::set<Digest> broadcasts;
  const auto shared = [&](const Value& value) {
    for (int axis = 0; value.is_constant() && axis < value.rank(); ++axis) {
      if (value.size(axis) != samples || !repeats_along(value, axis)) continue;
      const Value broadcast = broadcast_to(slice(value, axis, 0, 1), value.shape());
      broadcasts.insert(broadcast.node().digest);
      return broadcast;
    }
    return value;
  };
  Graph result = passes::rewrite(graph, facts, [&](const passes::Site& site) {
    if (site.node.is_constant() || site.operands.empty()) return Value();
    Values operands;
    std::ranges::transform(site.operands, std::back_inserter(operands), shared);
    return site.builder.add(site.node.primitive, operands, site.node.type);
  });
  for (Node& node : result.nodes) {
    if (broadcasts.contains(node.digest)) node.origin = Origin::sizes;
  }
  return result;
}

}  // namespace

FixedBatch find_fixed_batch(const Graph& graph, Facts& facts) {
  FixedBatch longest;
  for (const Size& samples : graph[graph.inputs.at(0)].type.shape) {
    if (samples.constant_term() <= 1) continue;
    FixedBatch found{with_shared_rows(graph, facts, samples)};
    found.proof = sample::prove_independence(found.graph, samples, {});
    if (found.proof.obstacles.empty()) return found;
    if (samples.constant_term() > longest.proof.samples.constant_term()) longest = std::move(found);
  }
  return longest;
}

}  // namespace tenon::generate
