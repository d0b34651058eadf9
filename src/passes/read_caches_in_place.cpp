// Exporters scale a decoder's cache, repeat its heads and widen its type before attention reads it.
// Each of those copies the whole cache for every token, and none is needed.
#include "ir/attention.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

// A key whose mask is this far below another's has a weight of zero, whatever its score.
constexpr double hiding_mask = 1e30;

bool only_moves(const Value& x) { return x.node().is<View>() || x.node().is<Reshape>(); }

/// Whether x is a growing state, or an input such as an encoder's keys, moved about or widened.
bool is_from_cache(Value x) {
  while (only_moves(x) || !arguments_of(x, Function::cast).empty()) {
    if (x.node().operands.empty()) return false;
    x = x.operand(0);
  }
  return x.node().is<Input>() || as_extension(x.builder().graph(), x.id());
}

/// If x[batch, heads, n, d] has each head several times, one of each as [batch, heads, 1, n, d].
Value unrepeated(const Value& x) {
  if (x.rank() != 4 || !x.node().is<Reshape>()) return {};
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

/// For each query, the position after the last key that its mask leaves. All layers share it.
Value ends_in(const Value& mask) {
  const Value is_hidden = mask < reduce(Reduction::maximum, mask, {-1}) - hiding_mask;
  return reduce(Reduction::maximum,
                select(is_hidden, 0, mask.builder().iota(mask.size(-1), ElementType::int32) + 1),
                {-1});
}

/// For an attention that was written with a mask, and with keys for each head.
Value with_structure(const Site& site) {
  Value q = site.operands[0];
  Value k = site.operands[1];
  Value v = site.operands[2];
  Scoring scoring{.mask = site.operands[4], .settings = *site.node.as<Attention>()};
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
  const bool has_groups =
      own_keys && own_values && own_keys.size(1) == own_values.size(1) && q.size(1) == k.size(1);
  if (has_groups) {
    const Shape heads{own_keys.size(1), k.operand(0).size(2)};
    q = unflatten(q, 1, heads);
    scoring.mask =
        scoring.mask.size(1) == 1 ? unsqueeze(scoring.mask, 1) : unflatten(scoring.mask, 1, heads);
    k = own_keys;
    v = own_values;
  }
  scoring.ends = scoring.mask.size(-1) == 1 ? site.builder.size(k.size(-2)) : ends_in(scoring.mask);
  return reshape(attention(q, transpose(k), v, site.operands[3], scoring), site.node.type.shape);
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

}  // namespace

bool may_copy_caches(const Graph& graph) {
  const auto lacks_ends = [](const Node& node) {
    return node.is<Attention>() && node.operands.size() <= Attention::ends_operand;
  };
  const bool has_unstructured = std::ranges::any_of(graph.nodes, lacks_ends);
  return std::ranges::any_of(graph.outputs, [&](NodeId id) {
    return as_extension(graph, id) && (has_unstructured || bit_width(graph[id].type.element) == 16);
  });
}

Graph read_caches_in_place(const Graph& graph, Facts& facts, const Target& /*target*/) {
  return rewrite(graph, facts, [](const Site& site) -> Value {
    if (!site.node.is<Attention>() || site.node.type.element != ElementType::float32) return {};
    const Value structured =
        site.operands.size() > Attention::ends_operand ? Value() : with_structure(site);
    return with_narrow_cache(structured ? structured : site.unchanged());
  });
}

}  // namespace tenon::passes
