// float16 and bfloat16 are for storage. Between the inputs and the outputs, values are float32,
// and only a Cast that the model asks for rounds them.
#include <algorithm>

#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

bool is_half(ElementType type) { return is_float(type) && bit_width(type) < 32; }
ElementType widened(ElementType type) { return is_half(type) ? ElementType::float32 : type; }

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

}  // namespace

Graph widen_halves(const Graph& graph, Facts& facts, const Target& /*target*/) {
  const auto is_half_node = [](const Node& node) { return is_half(node.type.element); };
  if (std::ranges::none_of(graph.nodes, is_half_node)) return graph;
  return rewrite(graph, facts, [](const Site& site) -> Value {
    const Node& node = site.node;
    const ElementType type = widened(node.type.element);
    if (node.is<Input>() || node.is<Stored>()) return cast(site.unchanged(), type);
    if (const auto* map = node.as<Map>()) {
      const auto has_half = [](const Instruction& instruction) {
        return is_half(instruction.type);
      };
      return std::ranges::any_of(map->expression.instructions, has_half)
                 ? widened_map(map->expression, site)
                 : Value();
    }
    if (node.is<Loop>()) {
      // The body has been widened by itself, and so takes and gives the original types.
      const Graph& body = *node.as<Loop>()->body;
      Values operands;
      for (const NodeId input : body.inputs)
        operands.push_back(cast(site.operands[operands.size()], body[input].type.element));
      return cast(site.builder.add(node.primitive, operands, node.type), type);
    }
    return site.builder.add(node.primitive, site.operands, {type, node.type.shape});
  });
}

}  // namespace tenon::passes
