// PyTorch exports attention with its queries and its keys each multiplied by the root of the scale,
// and transposes the keys with their other axes merged. On a GPU that is three more kernels, and it
// leaves the keys in a layout that 16-bit attention cannot read. So there the scores are scaled, as
// for the operator Attention. Other back ends keep the model's order. So does a GPU for any other
// factor, which may be there to keep the scores in range, unless 16 bits were asked for.
#include <algorithm>

#include "ir/size_folding.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

struct Multiple {
  Value value;
  Value factor;  ///< One number, which no input changes.
};

std::optional<Multiple> as_multiple(const Value& x) {
  if (x.node().is<View>() || x.node().is<Reshape>()) {
    std::optional<Multiple> whole = as_multiple(x.operand(0));
    if (whole)
      whole->value =
          x.builder().add(Primitive(x.node().primitive), {whole->value}, TensorType(x.node().type));
    return whole;
  }
  for (const auto& [value, factor] : either_order(x, Function::multiply)) {
    if (factor.is_constant() && product(factor.shape()) == 1 && value.shape() == x.shape())
      return Multiple{value, factor.node().is<View>() && product(factor.operand(0).shape()) == 1
                                 ? factor.operand(0)
                                 : factor};
  }
  return std::nullopt;
}

/// PyTorch's is one over the fourth root of a head's width.
bool is_usual_root(const Value& factor) {
  const double root = to_doubles(evaluate_now(factor))[0];
  return root >= 0.125 && root <= 1;
}

Value scale_scores(const Site& site, const Target& target) {
  if (!site.node.is<Attention>()) return {};
  Values operands = site.operands;
  const std::optional<Multiple> q = as_multiple(operands[0]);
  const std::optional<Multiple> k = as_multiple(operands[1]);
  if (!q || (k && !q->factor.is(k->factor))) return {};
  if (!is_half(target.accepted_half) && !(k && is_usual_root(q->factor))) return {};
  const Value factor = reshape(q->factor, operands[3].shape());
  operands[0] = q->value;
  operands[3] = operands[3] * factor;
  if (k) {
    operands[1] = transpose(key_rows(k->value));
    operands[3] = operands[3] * factor;
  }
  return site.builder.add(site.node.primitive, operands, site.node.type);
}

}  // namespace

bool has_attention(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, &Node::is<Attention>);
}

Graph scale_in_attention(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || !target.has_half_kernels) return graph;
  return rewrite(graph, facts, [&](const Site& site) { return scale_scores(site, target); });
}

}  // namespace tenon::passes
