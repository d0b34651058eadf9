// A potential's energy is a total of one number for each atom, and atoms of one species have
// similar features. Tensor cores make much the same small error for each of them, which the total
// keeps, while it averages away the errors of plain multiply-adds. So the layers that work on nodes
// are marked. Those on edges do most of the work, and are left: their inputs differ far more.
#include <algorithm>

#include "passes/narrow_activations.hpp"
#include "passes/rewrite.hpp"
#include "passes/row_analysis.hpp"

namespace tenon::passes {
namespace {

/// Whether it adds up one number for each node: over all of them, or for each molecule of a batch.
bool totals_nodes(const Graph& graph, const Node& node, const Size& nodes, const Facts& facts) {
  if (sums_rows(graph, node)) {
    const TensorType& terms = graph[node.operands[2]].type;
    return has_rows(terms, nodes, facts) && product(terms.shape) == terms.shape[0];
  }
  const auto* reduce = node.as<Reduce>();
  return reduce != nullptr && reduce->kind == Reduction::sum && product(node.type.shape) == 1 &&
         has_rows(graph[node.operands[0]].type, nodes, facts);
}

bool is_float32_layer(const Graph& graph, const Node& node) {
  return node.is<MatMul>() && node.type.element == ElementType::float32 && !node.is_constant() &&
         graph[node.operands[1]].is_constant() &&
         !is_half(half_of_product(graph, node, ElementType::undefined));
}

}  // namespace

Graph mark_totalled_layers(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || !target.spares_totals) return graph;
  const auto sum =
      std::ranges::find_if(graph.nodes, [&](const Node& x) { return sums_rows(graph, x); });
  if (sum == graph.nodes.end()) return graph;
  const Size& nodes = sum->type.shape[0];

  std::vector<bool> reaches_total(graph.nodes.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!reaches_total[id] && !totals_nodes(graph, graph[id], nodes, facts)) continue;
    for (const NodeId operand : graph[id].operands) reaches_total[operand] = true;
  }
  return rewrite(graph, facts, [&](const Site& site) {
    const Node& node = site.node;
    return reaches_total[site.id()] && is_float32_layer(graph, node) &&
                   has_rows(node.type, nodes, facts)
               ? site.builder.add(MatMul{.is_totalled = true}, site.operands, node.type)
               : Value();
  });
}

}  // namespace tenon::passes
