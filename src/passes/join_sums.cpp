// A region has one output. So sums over the same edges that do not depend on each other, such as a
// sum and its tangent, become one sum of their rows side by side. They then share their work.
#include <algorithm>
#include <map>

#include "ir/printer.hpp"
#include "passes/rewrite.hpp"
#include "passes/row_analysis.hpp"

namespace tenon::passes {
namespace {

// A tile of wider rows, with the values that make them, overflows the second-level cache.
constexpr int64_t widest_joined_row = 512;

/// Sums that may be joined have the same key.
struct SumKey {
  int depth;  ///< The most sums on any path to it. Sums of one depth cannot depend on each other.
  NodeId indices;
  std::string type;  ///< With one element for each row.

  friend auto operator<=>(const SumKey&, const SumKey&) = default;
};

Value as_matrix(const Value& x) {
  const Shape shape = x.shape();
  return reshape(x, {shape[0], product(std::span(shape).subspan(1))});
}

int64_t width_of(const Values& sums) {
  int64_t width = 0;
  for (const Value& sum : sums) width += as_matrix(sum).size(1).constant_term();
  return width;
}

/// The sums whose rows a region would compute, in groups that fit one region.
std::vector<Values> groups_of_sums(const Values& nodes, const Graph& graph,
                                   const std::vector<RowNode>& roles) {
  std::vector<int> depths(graph.size());
  std::map<SumKey, size_t> open;
  std::vector<Values> groups;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    for (const NodeId operand : node.operands) depths[id] = std::max(depths[id], depths[operand]);
    if (!sums_rows(graph, node)) continue;
    ++depths[id];
    // An input may be a large table that a loop updates in place.
    if (roles[node.operands[2]].role == RowRole::outside || graph[node.operands[0]].is<Input>())
      continue;
    const Size& rows = graph[node.operands[2]].type.shape[0];
    const SumKey key{depths[id], index_of_each_row(nodes[node.operands[1]]).id(),
                     to_string(TensorType{node.type.element, {node.type.shape[0], rows}})};
    const auto group = open.find(key);
    if (group == open.end() ||
        width_of(groups[group->second]) + width_of({nodes[id]}) > widest_joined_row) {
      open[key] = groups.size();
      groups.emplace_back();
    }
    groups[open[key]].push_back(nodes[id]);
  }
  std::erase_if(groups, [](const Values& group) { return group.size() < 2; });
  return groups;
}

void join(const Values& sums, Replacements& replacements) {
  sums[0].builder().set_name(sums[0].node().name);
  const auto side_by_side = [&](size_t operand) {
    Values parts;
    for (const Value& sum : sums) parts.push_back(as_matrix(sum.operand(operand)));
    return concat(parts, 1);
  };
  const auto starts_from_zero = [](const Value& sum) { return is_literal(sum.operand(0), 0); };
  const Value start = std::ranges::all_of(sums, starts_from_zero)
                          ? broadcast_to(sums[0].builder().literal(0, sums[0].type()),
                                         {sums[0].size(0), width_of(sums)})
                          : side_by_side(0);
  const Value rows = side_by_side(2);
  const Value indices = unsqueeze(index_of_each_row(sums[0].operand(1)), 1);
  const Value all = scatter(start, broadcast_to(indices, rows.shape()), rows, 0, Reduction::sum);
  int64_t first = 0;
  for (const Value& sum : sums) {
    replacements[sum.id()] = reshape(slice(all, 1, first, width_of({sum})), sum.shape());
    first += width_of({sum});
  }
}

}  // namespace

Graph join_sums(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || !target.joins_sums) return graph;
  Builder builder(facts);
  Values nodes;
  for (const Node& node : graph.nodes) {
    Values operands;
    for (const NodeId operand : node.operands) operands.push_back(nodes[operand]);
    builder.set_name(node.name);
    nodes.push_back(node.is<Input>() ? builder.input(node.type)
                                     : builder.add_again(graph, node, operands));
  }
  Replacements replacements;
  const std::vector<RowNode> roles = analyse_rows(graph, facts, target, Reach::layers);
  for (const Values& group : groups_of_sums(nodes, graph, roles)) join(group, replacements);
  if (replacements.empty()) return graph;
  Values outputs;
  for (const NodeId output : graph.outputs) outputs.push_back(nodes[output]);
  return builder.finish(substituted(outputs, replacements));
}

}  // namespace tenon::passes
