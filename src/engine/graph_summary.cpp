// The optimised graph, for people.
#include "engine/state.hpp"
#include "ir/printer.hpp"

namespace tenon {
namespace {

NodeSummary summary_of(const ir::Node& node) {
  NodeSummary summary{node.name, name_of(node.primitive), to_string(node.primitive),
                      to_string(node.type)};
  const ir::Expression* expression = node.expression();
  if (expression == nullptr || expression->empty()) return summary;
  const auto computes = [](const ir::Instruction& step) {
    return step.function != ir::Function::operand && step.function != ir::Function::literal;
  };
  summary.formula = to_string(*expression);
  summary.is_fusion =
      !node.is<ir::Map>() || std::ranges::count_if(expression->instructions, computes) > 1;
  return summary;
}

}  // namespace

std::vector<NodeSummary> Engine::graph() const {
  if (!state_->first) return {};
  const ir::Graph& graph = state_->first->plan.graph;
  std::vector<NodeSummary> nodes;
  std::map<ir::NodeId, std::size_t> positions;
  const auto read = [&](NodeSummary& reader, ir::NodeId id) {
    if (positions.contains(id)) reader.operands.push_back(positions[id]);
  };
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].is_constant()) continue;
    positions[id] = nodes.size();
    NodeSummary& node = nodes.emplace_back(summary_of(graph[id]));
    for (const ir::NodeId operand : graph[id].operands) read(node, operand);
  }
  for (std::size_t i = 0; i < graph.outputs.size() && !state_->first->rest; ++i) {
    const std::string type = to_string(graph[graph.outputs[i]].type);
    read(nodes.emplace_back(NodeSummary{outputs()[i].name, "output", "output", type}),
         graph.outputs[i]);
  }
  return nodes;
}

}  // namespace tenon
