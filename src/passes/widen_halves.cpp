// float16 and bfloat16 are for storage. Between the inputs and the outputs, values are float32,
// and only a Cast that the model asks for rounds them. For a GPU, narrow_activations.cpp later
// gives 16 bits back to some of those that pass through memory.
#include <algorithm>

#include "ir/attention.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

/// Each instruction becomes a Map of its own, which later passes fuse again.
Value widened_map(const Expression& expression, const Site& site) {
  Values results;
  for (const Instruction& instruction : expression.instructions) {
    const auto& [function, type, positions, literal] = instruction;
    Values arguments;
    for (const int position : instruction.used_arguments()) arguments.push_back(results[position]);
    results.push_back(function == Function::operand   ? site.operands[positions[0]]
                      : function == Function::literal ? site.builder.literal(literal, widened(type))
                      : function == Function::cast ? cast(cast(arguments[0], type), widened(type))
                                                   : apply_function(function, arguments));
  }
  return results.back();
}

/// The body has been widened by itself, and so takes and gives the original types.
Value widened_loop(const Loop& loop, const Site& site) {
  Values operands;
  for (const NodeId input : loop.body->inputs)
    operands.push_back(cast(site.operands[operands.size()], (*loop.body)[input].type.element));
  return site.builder.add(loop, operands, site.node.type);
}

/// A cache keeps its type, so that it can grow in place.
Value narrow_state(const Site& site) {
  Values operands = site.operands;
  // An Append rounds its rows itself.
  for (size_t i = 0; i < (site.node.is<Append>() ? 1 : operands.size()); ++i)
    operands[i] = narrowed_again(operands[i], site.old[site.node.operands[i]].type.element);
  return site.builder.add(site.node.primitive, operands, site.node.type);
}

Value widened_node(const Site& site) {
  const ElementType type = widened(site.node.type.element);
  if (is_growing_state(site.old, site.id())) return cast(narrow_state(site), type);
  const auto in_wider_type = [&] {
    return site.builder.add(site.node.primitive, site.operands, {type, site.node.type.shape});
  };
  return match(
      site.node.primitive,
      [&](const AnyOf<Input, Stored, Result> auto&) { return cast(site.unchanged(), type); },
      [&](const Map& map) {
        return std::ranges::any_of(map.expression.instructions, is_half, &Instruction::type)
                   ? widened_map(map.expression, site)
                   : Value();
      },
      [&](const Loop& loop) { return widened_loop(loop, site); },
      [&](const AnyOf<Sizes, Iota, View, Reshape, Concat, Reduce, MatMul, Gather, GatherElements,
                      Scatter, PrefixScan, Sort> auto&) { return in_wider_type(); },
      [&](const AnyComposite auto&) { return in_wider_type(); });
}

}  // namespace

bool has_halves(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return is_half(node.type.element); });
}

Graph widen_halves(const Graph& graph, Facts& facts, const Target& /*target*/) {
  return rewrite(graph, facts, [](const Site& site) { return widened_node(site); });
}

}  // namespace tenon::passes
