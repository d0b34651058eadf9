// A constant scale or shift of each output channel moves into the weights and the bias before it.
// A batch norm is a shift, a scale and a shift. No weight is read: the new ones are recipes.
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

bool is_per_channel(const Value& x) {
  return x.is_constant() && (x.rank() == 0 || product(x.shape()) == x.size(-1));
}

/// `layer` has weights and a bias as its operands 1 and 2.
Value fold(const Site& site, const Value& layer, Function function, const Value& constant) {
  Node node = layer.node();
  const bool has_weights = node.is<MatMul>() || node.is<Conv>() || node.is<LayerNorm>();
  if (!has_weights || node.epilogue() != nullptr || node.type != site.node.type ||
      !site.is_private(layer) || !is_per_channel(constant) || !layer.operand(2).is_constant() ||
      !layer.size(-1).is_constant()) {
    return {};
  }
  Values operands;
  for (size_t i = 0; i < node.operands.size(); ++i) operands.push_back(layer.operand(i));
  Value& weights = operands[1];
  Value& bias = operands[2];
  const Value vector = broadcast_to(flatten(constant, 0, constant.rank()), {layer.size(-1)});
  const bool has_bias = !is_literal(bias, 0);

  site.builder.set_name(node.name);
  if (function == Function::add || function == Function::subtract) {
    bias = has_bias || function != Function::add ? call(function, {bias, vector})
                                                 : with_rank(vector, bias.rank());
  } else if (weights.is_constant()) {
    Shape along(weights.rank(), 1);
    along.back() = weights.size(-1);
    if (node.is<Conv>()) along.front() = weights.size(0);
    weights = call(function, {weights, reshape(vector, along)});
    if (has_bias) bias = call(function, {bias, vector});
  } else {
    return {};
  }
  return site.builder.add(std::move(node.primitive), operands, node.type);
}

Value fold(const Site& site) {
  if (!site.node.is<Map>() || site.node.is_constant() || !is_float(site.node.type.element))
    return {};
  const Function function = site.node.as<Map>()->expression.result().function;
  const bool commutes = function == Function::add || function == Function::multiply;
  if (!commutes && function != Function::subtract && function != Function::divide) return {};
  const Values x = arguments_of(site.unchanged(), function);
  if (x.empty()) return {};
  return commutes && x[0].is_constant() ? fold(site, x[1], function, x[0])
                                        : fold(site, x[0], function, x[1]);
}

}  // namespace

Graph fold_scale_and_shift(const Graph& graph, Facts& facts, const Target& /*target*/) {
  return rewrite(graph, facts, [](const Site& site) { return fold(site); });
}

}  // namespace tenon::passes
