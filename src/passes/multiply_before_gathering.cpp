// A layer that reads gathered rows repeats its work for each edge of a node. Multiplying the nodes'
// rows first, and gathering the products, does that work once.
#include <algorithm>

#include "passes/rewrite.hpp"
#include "passes/row_analysis.hpp"

namespace tenon::passes {
namespace {

// Narrower rows cost less to multiply than their products cost to gather.
constexpr int64_t narrowest_multiplied_row = 16;

/// The graph must also sum as many rows into as many as the gather reads from. That shows them to
/// be edges and nodes, and not a few picks from a large table.
bool gathers_nodes(const Value& rows, const std::vector<std::pair<Size, Size>>& sums) {
  if (!gathers_rows(rows.builder().graph(), rows.node()) || !rows.node().is<Gather>()) return false;
  return rows.size(1).constant_term() >= narrowest_multiplied_row &&
         std::ranges::count(sums, std::pair(rows.size(0), rows.operand(0).size(0))) > 0;
}

Value multiply_first(const Site& site, const std::vector<std::pair<Size, Size>>& sums) {
  if (!site.node.is<MatMul>() || site.node.type.shape.size() != 2) return {};
  const Value& x = site.operands[0];
  const Value& weights = site.operands[1];
  const auto* joint = x.node().as<Concat>();
  const Values parts = joint != nullptr && joint->axis == 1 ? operands_of(x) : Values{x};
  const auto is_gathered = [&](const Value& part) { return gathers_nodes(part, sums); };
  if (!weights.is_constant() || std::ranges::none_of(parts, is_gathered)) return {};

  Value total;
  Size first = 0;
  for (const Value& part : parts) {
    const Value own = slice(weights, 0, first, part.size(1));
    const Value term = is_gathered(part) ? gather(matmul(part.operand(0), own), part.operand(1), 0)
                                         : matmul(part, own);
    total = total ? total + term : term;
    first = first + part.size(1);
  }
  return total + site.operands[2];
}

}  // namespace

Graph multiply_before_gathering(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || !target.has_regions) return graph;
  std::vector<std::pair<Size, Size>> sums;
  for (const Node& node : graph.nodes) {
    if (sums_rows(graph, node))
      sums.emplace_back(graph[node.operands[2]].type.shape[0], node.type.shape[0]);
  }
  if (sums.empty()) return graph;
  return rewrite(graph, facts, [&](const Site& site) { return multiply_first(site, sums); });
}

}  // namespace tenon::passes
