#include "passes/rewrite.hpp"

#include <cmath>

#include "ir/size_folding.hpp"

namespace tenon::passes {

Value Site::unchanged() const {
  if (const auto* input = node.as<Input>())
    return {builder, builder.graph().inputs[input->position]};
  return builder.add_again(old, node, operands);
}

Graph rewrite(const Graph& graph, Facts& facts, Rule rule) {
  Builder builder(facts);
  builder.reserve(graph.nodes.size());
  for (const NodeId input : graph.inputs) {
    builder.set_name(graph[input].name);
    builder.input(graph[input].type);
  }
  const std::vector<int> old_uses = count_uses(graph);
  std::vector<int> uses;
  Values moved;
  moved.reserve(graph.nodes.size());
  Values operands;  // Kept out of the loop, so that it is allocated once.
  for (NodeId id = 0; id < graph.size(); ++id) {
    operands.clear();
    for (const NodeId operand : graph[id].operands) operands.push_back(moved[operand]);
    const Site site{builder, graph, graph[id], operands, uses, moved};
    builder.set_name(site.node.name);
    const Value replacement = rule(site);
    const Value value = moved.emplace_back(replacement ? replacement : site.unchanged());
    builder.set_model_type(value, site.node.model_type);
    uses.resize(builder.graph().nodes.size());
    uses[value.id()] += old_uses[id];
  }
  Values outputs;
  for (const NodeId output : graph.outputs) {
    builder.set_name(graph[output].name);
    outputs.push_back(narrowed_again(moved[output], graph[output].type.element));
  }
  return std::move(builder).finish(outputs);
}

Values substituted(Values roots, const Replacements& replacements) {
  if (replacements.empty()) return roots;
  std::map<NodeId, Value> done;
  const auto is_waiting = [&](const Value& x) { return !done.contains(x.id()); };
  for (Values stack = roots; !stack.empty();) {
    const Value old = stack.back();
    const auto replacement = replacements.find(old.id());
    const bool is_replaced = replacement != replacements.end();
    Values parts = is_replaced ? Values{replacement->second} : operands_of(old);
    if (const auto next = std::ranges::find_if(parts, is_waiting); next != parts.end()) {
      stack.push_back(*next);
      continue;
    }
    stack.pop_back();
    for (Value& part : parts) part = done[part.id()];
    const Node& node = old.node();
    old.builder().set_name(node.name);
    done[old.id()] = is_replaced ? parts[0]
                     : std::ranges::equal(parts, node.operands, {}, &Value::id)
                         ? old
                         : old.builder().add(node.primitive, parts, node.type);
  }
  for (Value& root : roots) root = done[root.id()];
  return roots;
}

Value narrowed_again(const Value& value, ElementType type) {
  if (value.type() != ElementType::float32 || bit_width(type) >= 32 || !is_float(type))
    return cast(value, type);
  const Values narrow = arguments_of(value, Function::cast);
  return !narrow.empty() && narrow[0].node().type == TensorType{type, value.shape()}
             ? narrow[0]
             : cast(value, type);
}

Values arguments_of(const Value& value, Function function) {
  const auto* map = value.node().as<Map>();
  if (map == nullptr || map->expression.result().function != function) return {};
  const Expression expression = map->expression;
  Values arguments;
  for (const int position : expression.result().used_arguments()) {
    const Instruction& argument = expression.instructions[position];
    if (argument.function == Function::operand) {
      arguments.push_back(value.operand(argument.arguments[0]));
    } else if (argument.function == Function::literal) {
      arguments.push_back(value.builder().literal(argument.literal, argument.type));
    } else {
      return {};
    }
  }
  return arguments;
}

std::vector<std::pair<Value, Value>> either_order(const Value& value, Function function) {
  const Values x = arguments_of(value, function);
  if (x.empty()) return {};
  return {{x[0], x[1]}, {x[1], x[0]}};
}

Axes inverse_of(const Axes& order) {
  Axes inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Value key_rows(const Value& k) {
  const Value rows = transpose(k);
  if (!k.node().is<Reshape>() || k.operand(0).rank() < 2) return rows;
  const Value merged = transpose(k.operand(0));
  const bool keeps_matrices = merged.size(-1) == rows.size(-1) && merged.size(-2) == rows.size(-2);
  return keeps_matrices ? reshape(merged, rows.shape()) : rows;
}

Values operands_of(const Value& value) {
  Values operands;
  for (size_t i = 0; i < value.node().operands.size(); ++i) operands.push_back(value.operand(i));
  return operands;
}

std::optional<ChannelStep> as_channel_step(const Site& site) {
  if (!site.node.is<Map>() || site.node.is_constant() || !is_float(site.node.type.element))
    return std::nullopt;
  const Function function = site.node.as<Map>()->expression.result().function;
  const bool commutes = function == Function::add || function == Function::multiply;
  if (!commutes && function != Function::subtract && function != Function::divide)
    return std::nullopt;
  Values x = arguments_of(site.unchanged(), function);
  if (x.empty()) return std::nullopt;
  if (commutes && x[0].is_constant()) std::swap(x[0], x[1]);

  const Value& layer = x[0];
  const Value& constant = x[1];
  const Node& node = layer.node();
  const bool has_weights = node.is<MatMul>() || node.is<Conv>() || node.is<LayerNorm>();
  const bool is_per_channel =
      constant.is_constant() &&
      (constant.rank() == 0 || product(constant.shape()) == constant.size(-1));
  if (!has_weights || node.epilogue() != nullptr || node.type != site.node.type ||
      !site.is_private(layer) || !is_per_channel || !layer.operand(2).is_constant() ||
      !layer.size(-1).is_constant()) {
    return std::nullopt;
  }
  return ChannelStep{layer, function,
                     broadcast_to(flatten(constant, 0, constant.rank()), {layer.size(-1)})};
}

bool is_number(const Value& value, double expected) {
  if (!value.is_constant() || product(value.shape()) != 1) return false;
  return std::abs(to_doubles(evaluate_now(value))[0] - expected) <= 1e-7 * std::abs(expected);
}

}  // namespace tenon::passes
