// Exporters scale a decoder's cache, repeat its heads and widen its type before attention reads it.
// Each of those copies the whole cache for every token, and none is needed.
#include "ir/attention.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

bool only_moves(const Value& x) { return x.node().is<View>() || x.node().is<Reshape>(); }

/// Whether x is a growing state, or an input such as an encoder's keys, moved about or widened.
bool is_from_cache(Value x) {
  while (only_moves(x) || !arguments_of(x, Function::cast).empty()) {
    if (x.node().operands.empty()) return false;
    x = x.operand(0);
  }
  return x.node().is<Input>() || as_extension(x.builder().graph(), x.id());
}

/// Whether x[batch, heads, n, d] is its operand with another name for n. If each cache declares a
/// length of its own, attention takes them all with the first one's.
bool restates_length(const Value& x) {
  if (!x.node().is<View>() || x.operand(0).rank() != 4) return false;
  TensorType type = x.operand(0).node().type;
  type.shape[2] = x.size(2);
  return x.is(x.builder().add(identity_view(4), {x.operand(0)}, type));
}

/// If x[batch, heads, n, d] has each head several times, one of each as [batch, heads, 1, n, d].
Value unrepeated(const Value& x) {
  if (x.rank() != 4) return {};
  if (restates_length(x)) {
    const Value own = unrepeated(x.operand(0));
    return own ? slice(own, 3, 0, x.size(2)) : own;
  }
  if (!x.node().is<Reshape>()) return {};
  const Value copies = x.operand(0);
  const auto* view = copies.node().as<View>();
  if (view == nullptr || copies.rank() != 5 || view->axes[2].source != View::no_source ||
      !copies.size(2).is_constant())
    return {};
  const bool merges_heads = x.shape() == Shape{copies.size(0), copies.size(1) * copies.size(2),
                                               copies.size(3), copies.size(4)};
  return merges_heads && copies.size(2) != 0 ? slice(copies, 2, 0, 1) : Value();
}

/// The same view of the 16-bit floats that x was widened from, if it was.
Value before_widening(const Value& x) {
  const Value whole = x.node().is<View>() ? x.operand(0) : x;
  const Values narrow = arguments_of(whole, Function::cast);
  if (narrow.empty() || !is_float(narrow[0].type()) || bit_width(narrow[0].type()) != 16) return x;
  return whole.is(x) ? narrow[0]
                     : x.builder().add(Primitive(x.node().primitive), narrow,
                                       {narrow[0].type(), x.shape()});
}

/// For an attention that was written with a mask, and with keys for each head.
Value with_shared_heads(const Site& site) {
  // The operator Attention has an axis for the heads that share their keys, even if none do.
  const Shape& shape = site.node.type.shape;
  const auto operand = [&](size_t position) {
    const Value& x = site.operands[position];
    return shape.size() == 5 && shape[2] == 1 ? squeeze(x, 2) : x;
  };
  Value q = operand(0);
  Value k = operand(1);
  Value v = operand(2);
  Scoring scoring{.mask = operand(4), .settings = *site.node.as<Attention>()};
  for (const auto& [keys, factor] : either_order(k, Function::multiply)) {
    if (product(factor.shape()) != 1 || !is_from_cache(keys)) continue;
    q = q * factor;
    k = keys;
    break;
  }
  if (!is_from_cache(k) || !is_from_cache(v)) return {};
  k = key_rows(k);
  const Value own_keys = unrepeated(k);
  const Value own_values = unrepeated(v);
  const bool has_groups = own_keys && own_values && own_keys.size(1) == own_values.size(1) &&
                          own_keys.size(1).is_constant() && own_keys.size(1) != 0 &&
                          q.size(1) == k.size(1);
  if (has_groups) {
    const Shape heads{own_keys.size(1), floor_divide(k.size(1), own_keys.size(1))};
    q = unflatten(q, 1, heads);
    scoring.mask =
        scoring.mask.size(1) == 1 ? unsqueeze(scoring.mask, 1) : unflatten(scoring.mask, 1, heads);
    k = own_keys;
    v = own_values;
  }
  return reshape(attention(q, transpose(k), v, site.operands[3], scoring), shape);
}

/// `value` is an Attention, or a reshape of one.
Value with_narrow_cache(const Value& value) {
  const Value layer = only_moves(value) ? value.operand(0) : value;
  Values operands = operands_of(layer);
  operands[1] = before_widening(operands[1]);
  operands[2] = before_widening(operands[2]);
  if (operands[1].type() != operands[2].type() || !is_from_cache(operands[1])) return value;
  return reshape(value.builder().add(Primitive(layer.node().primitive), operands,
                                     TensorType(layer.node().type)),
                 value.shape());
}

/// Whether the node is a cache that grows by a Concat. That writes to an address which depends on
/// the length, so a GPU could not replay it.
bool joins_cache(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return node.is<Concat>() && node.operands.size() == 2 && is_float(node.type.element) &&
         node.as<Concat>()->axis == std::ssize(node.type.shape) - 2 && is_growing_state(graph, id);
}

Value as_append(const Site& site) {
  const Value& past = site.operands[0];
  return append(past, site.operands[1], site.builder.size(past.size(-2)),
                past.size(-2) + site.operands[1].size(-2));
}

}  // namespace

bool may_copy_caches(const Graph& graph) {
  const auto is_joined_or_narrow = [&](NodeId id) {
    return joins_cache(graph, id) ||
           (as_extension(graph, id) && bit_width(graph[id].type.element) == 16);
  };
  return (extends_an_input(graph) && may_mask_keys(graph)) ||
         (std::ranges::any_of(graph.outputs, is_joined_or_narrow) &&
          std::ranges::any_of(graph.nodes, &Node::is<Attention>));
}

Graph read_caches_in_place(const Graph& graph, Facts& facts, const Target& /*target*/) {
  if (!has_graph_kernels) return graph;
  const std::vector<int> uses = count_uses(graph);
  return rewrite(graph, facts, [&](const Site& site) -> Value {
    // An Append grows in place only if nothing else reads its input.
    if (joins_cache(graph, site.id()) && uses[site.node.operands[0]] == 1) return as_append(site);
    if (!site.node.is<Attention>() || site.node.type.element != ElementType::float32) return {};
    const Value shared =
        site.operands.size() > Attention::ends_operand ? Value() : with_shared_heads(site);
    return with_narrow_cache(shared ? shared : site.unchanged());
  });
}

}  // namespace tenon::passes
