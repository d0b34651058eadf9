// A constant shift of each channel becomes the bias of a product or a norm that has none, and a
// constant scale becomes the scale of a norm that has neither. The arithmetic stays as it was.
//
// Nothing is merged with a weight or with another bias: x (w / 3) is not whole where (x w) / 3 is,
// and s + (b + c) loses a small c where s + b is zero. Such steps are left for an epilogue.
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

Value fold(const Site& site, const ChannelStep& step) {
  const auto& [layer, function, vector] = step;
  Values operands = operands_of(layer);
  Value& weights = operands[1];
  Value& bias = operands[2];
  if (!is_literal(bias, 0)) return {};
  site.builder.set_name(layer.node().name);
  if (function == Function::add) {
    bias = with_rank(vector, bias.rank());
  } else if (function == Function::subtract) {
    bias = bias - vector;
  } else if (function == Function::multiply && layer.node().is<LayerNorm>() &&
             is_literal(weights, 1)) {
    weights = vector;
  } else {
    return {};
  }
  return site.builder.add(Primitive(layer.node().primitive), operands, site.node.type);
}

}  // namespace

bool may_have_channel_steps(const Graph& graph) {
  const auto is_layer = [&](NodeId id) {
    return graph[id].is<MatMul>() || graph[id].is<Conv>() || graph[id].is<LayerNorm>();
  };
  const auto varies = [&](NodeId id) { return !graph[id].is_constant(); };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.is<Map>() && info(node.expression()->result().function).arity == 2 &&
           std::ranges::any_of(node.operands, is_layer) &&
           std::ranges::count_if(node.operands, varies) == 1;
  });
}

Graph fold_scale_and_shift(const Graph& graph, Facts& facts, const Target& /*target*/) {
  return rewrite(graph, facts, [](const Site& site) {
    const std::optional<ChannelStep> step = as_channel_step(site);
    return step ? fold(site, *step) : Value();
  });
}

}  // namespace tenon::passes
