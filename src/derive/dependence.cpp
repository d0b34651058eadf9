// Finds the nodes that have a slope along the inputs in question.
#include <algorithm>

#include "derive/changes.hpp"

namespace tenon::derive {
namespace {

std::vector<bool> flags_at(const std::vector<bool>& flags, const std::vector<NodeId>& ids) {
  std::vector<bool> picked;
  picked.reserve(ids.size());
  for (const NodeId id : ids) picked.push_back(flags[id]);
  return picked;
}

/// Given the answers for all earlier nodes. Truth values, integers and trees are piecewise
/// constant.
bool changes_with_operands(const Graph& graph, const Node& node, const std::vector<bool>& changes) {
  if (node.is<Loop>()) return std::ranges::count(flags_at(changes, node.operands), true) > 0;
  if (!is_float(node.type.element) || node.is<Forest>()) return false;
  if (const auto* result = node.as<Result>(); result != nullptr && changes[node.operands[0]]) {
    const Node& whole = graph[node.operands[0]];
    return LoopDependence(*whole.as<Loop>(), flags_at(changes, whole.operands))
        .results[result->position];
  }
  return std::ranges::any_of(node.operands, [&](NodeId operand) { return changes[operand]; });
}

}  // namespace

void Dependence::add(const Value& input) {
  has(input);
  changes_[input.id()] = true;
}

bool Dependence::has(const Value& value) {
  const Graph& graph = value.builder().graph();
  while (std::ssize(changes_) <= value.id())
    changes_.push_back(changes_with_operands(graph, graph.nodes[changes_.size()], changes_));
  return changes_[value.id()];
}

std::vector<bool> Dependence::of_operands(const Value& value) {
  has(value);
  return flags_at(changes_, value.node().operands);
}

LoopDependence::LoopDependence(const Loop& loop, std::vector<bool> given)
    : operands(std::move(given)) {
  const Graph& body = *loop.body;
  for (std::vector<bool> before; before != operands;) {
    before = operands;
    std::vector<bool> changes;
    for (const Node& node : body.nodes) {
      const auto* input = node.as<Input>();
      changes.push_back(input != nullptr ? bool{operands[input->position]}
                                         : changes_with_operands(body, node, changes));
    }
    results = flags_at(changes, body.outputs);
    for (int i = 0; i < loop.state_count; ++i) operands[i] = results[i] = operands[i] || results[i];
  }
}

}  // namespace tenon::derive
