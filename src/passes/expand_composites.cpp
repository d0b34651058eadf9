// A back end that has no kernel for a composite runs its decomposition, and is still right.
#include <algorithm>

#include "passes/rewrite.hpp"

namespace tenon::passes {

Graph expand_composites(const Graph& graph, Facts& facts, const Target& target) {
  Graph result = graph;
  const auto must_go = [&](const Node& node) {
    // A Region is made only for a target that keeps it.
    return is_composite(node.primitive) && !node.is_constant() && !node.is<Region>() &&
           (target.keeps == nullptr || !target.keeps(result, node));
  };
  // Attention decomposes into a softmax, so this takes two rounds at most.
  while (std::ranges::any_of(result.nodes, must_go)) {
    result = rewrite(result, facts, [&](const Site& site) {
      return must_go(site.node)
                 ? decompose(site.node.primitive, site.operands, site.node.type.shape)
                 : Value();
    });
  }
  return result;
}

}  // namespace tenon::passes
