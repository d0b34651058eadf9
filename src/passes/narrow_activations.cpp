// Keeps the values that pass between layers in 16 bits. That is done to a value if the model has it
// in that type too, or if the caller accepts the type. So a square on its way to a mean stays
// float32, and a float16 model overflows nowhere but where its definition does.
#include "passes/narrow_activations.hpp"

#include <algorithm>

#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

constexpr ElementType none = ElementType::undefined;
/// Beyond this, a GPU's tuned products do not take a node.
constexpr size_t most_product_axes = 6;

bool rearranges(const Node& node) { return node.is<View>() || node.is<Reshape>(); }

/// Whether it converts to a 16-bit type, from one, or there and back, and does nothing else.
bool only_casts(const Node& node) {
  if (!node.is<Map>() || node.operands.size() != 1) return false;
  const std::span<const Instruction> steps = node.expression()->instructions;
  const auto converts = [](const Instruction& step) {
    return step.function == Function::cast && widened(step.type) == ElementType::float32;
  };
  return steps.size() > 1 && steps.size() <= 3 && steps[0].function == Function::operand &&
         widened(steps[0].type) == ElementType::float32 &&
         (steps.size() == 2 || !is_half(steps[2].type)) &&
         is_half(steps[0].type) != is_half(steps[1].type) &&
         std::ranges::all_of(steps.subspan(1), converts);
}

/// The 16-bit type of a node that only casts, and none for any other node.
ElementType half_of_cast(const Node& node) {
  if (!only_casts(node)) return none;
  return std::ranges::find_if(node.expression()->instructions, is_half, &Instruction::type)->type;
}

/// The 16-bit type in which the model has a value, or none.
ElementType half_in_model(const Graph& graph, NodeId id) {
  for (;; id = graph[id].operands[0]) {
    const Node& node = graph[id];
    if (is_half(node.type.element)) return node.type.element;
    if (is_half(node.model_type)) return node.model_type;
    if (!rearranges(node)) return half_of_cast(node);
  }
}

class Narrowing {
 public:
  Narrowing(const Graph& graph, ElementType half, ElementType accepted)
      : graph_(graph), half_(half), accepted_(accepted), readers_(graph.nodes.size()) {
    for (const NodeId output : graph.outputs) readers_[output].all_can = false;
    for (NodeId id = graph.size(); id-- > 0;) tell_operands(id);
  }

  Value visit(const Site& site) const {
    const Node& node = site.node;
    if (node.origin != Origin::data || node.operands.empty()) return {};
    Values operands = site.operands;
    const ElementType type = rearranges(node)       ? operands[0].type()
                             : is_narrow(site.id()) ? half_
                                                    : node.type.element;
    if (half_of_cast(node) == type && operands[0].node().type == TensorType{type, node.type.shape})
      return operands[0];
    if (node.is<Concat>()) {
      for (Value& part : operands) part = cast(part, type);
    }
    return type == node.type.element && !node.is<Concat>()
               ? Value()
               : site.builder.add(node.primitive, operands, {type, node.type.shape});
  }

 private:
  /// Of one value, seen through any views of it.
  struct Readers {
    bool all_can = true;
    bool all_round = true;  ///< To the 16-bit type, before they do anything else.
    bool has_layer = false;
    bool has_others = false;
  };

  bool is_layer(const Node& node) const {
    if (node.type.element != ElementType::float32) return false;
    if (node.is<MatMul>() || node.is<Conv>())
      return half_of_product(graph_, node, accepted_) == half_;
    return node.is<LayerNorm>() || node.is<Attention>() || node.is<Pool>() || node.is<Recurrent>();
  }

  /// The operands that are a layer's data, as opposed to its weights, its mask or its state.
  static bool is_data(const Node& layer, size_t position) {
    return layer.is<Attention>() ? position < 3 : position == (layer.is<Recurrent>() ? 1 : 0);
  }

  bool is_narrow(NodeId id) const {
    const Node& node = graph_[id];
    const Readers& readers = readers_[id];
    if (node.origin != Origin::data || node.type.element != ElementType::float32 ||
        !readers.all_can)
      return false;
    if (half_of_cast(node) == half_) return true;
    if (readers.all_round && (is_layer(node) || node.is<Map>())) return true;
    const bool is_allowed = accepted_ == none ? node.model_type == half_
                                              : node.model_type != none || !readers.has_others;
    const bool feeds_layer = (node.is<Map>() || node.is<Concat>()) && readers.has_layer;
    return is_allowed && (is_layer(node) || feeds_layer);
  }

  void tell_operands(NodeId id) {
    const Node& node = graph_[id];
    const bool passes_on = rearranges(node) || (node.is<Concat>() && is_narrow(id));
    const bool layer = is_layer(node);
    // An index or a truth value could change with the rounding of what it is made from.
    const bool makes_floats = widened(node.type.element) == ElementType::float32;
    const bool rounds = half_of_cast(node) == half_;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const bool is_in_epilogue = node.epilogue() != nullptr && i >= product_operands;
      const bool can =
          layer ? is_in_epilogue : (node.is<Map>() || node.is<Reduce>()) && makes_floats;
      const Readers own = passes_on                   ? readers_[id]
                          : layer && is_data(node, i) ? Readers{true, false, true, false}
                                                      : Readers{can, rounds, false, true};
      Readers& all = readers_[node.operands[i]];
      all = {all.all_can && own.all_can, all.all_round && own.all_round,
             all.has_layer || own.has_layer, all.has_others || own.has_others};
    }
  }

  const Graph& graph_;
  ElementType half_;
  ElementType accepted_;
  std::vector<Readers> readers_;
};

}  // namespace

ElementType half_of_product(const Graph& graph, const Node& node, ElementType accepted) {
  const Node& weights = graph[node.operands[1]];
  const std::span<const Size> shape = weights.type.shape;
  if (widened(node.type.element) != ElementType::float32 || !weights.is_constant() ||
      product(shape) == 0 || shape.size() > most_product_axes ||
      (node.is<MatMul>() && product(shape.first(shape.size() - 2)) != 1))
    return none;
  if (accepted != none) return accepted;
  const ElementType half = half_in_model(graph, node.operands[0]);
  return half == half_in_model(graph, node.operands[1]) ? half : none;
}

Graph narrow_activations(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || !target.has_half_kernels) return graph;
  const auto first = std::ranges::find_if(graph.nodes, is_half, &Node::model_type);
  const ElementType half = target.accepted_half != none || first == graph.nodes.end()
                               ? target.accepted_half
                               : first->model_type;
  if (half == none) return graph;
  const Narrowing narrowing(graph, half, target.accepted_half);
  return rewrite(graph, facts, [&](const Site& site) { return narrowing.visit(site); });
}

}  // namespace tenon::passes
