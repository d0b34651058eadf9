// Finds the composites that older opsets, and many exporters, spell out.
#include <algorithm>

#include "ir/attention.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

/// x, if `value` is its mean along the last axis.
Value averaged(const Value& value) {
  const Values quotient = arguments_of(value, Function::divide);
  const auto* sum = quotient.empty() ? nullptr : quotient[0].node().as<Reduce>();
  if (sum == nullptr || sum->kind != Reduction::sum || sum->axes != Axes{value.rank() - 1})
    return {};
  const Value x = quotient[0].operand(0);
  const Size count = x.size(-1);
  return count.is_constant() && is_literal(quotient[1], static_cast<double>(count.constant_term()))
             ? x
             : Value();
}

/// Matches y / root, where root = sqrt(mean(y * y) + epsilon).
Value as_norm(const Value& y, const Value& root) {
  const Values radicand = arguments_of(root, Function::square_root);
  if (radicand.empty()) return {};
  for (const auto& [variance, epsilon] : either_order(radicand[0], Function::add)) {
    const Value squares = averaged(variance);
    const Values factors = squares ? arguments_of(squares, Function::multiply) : Values();
    if (factors.empty() || !factors[0].is(y) || !factors[1].is(y) || product(epsilon.shape()) != 1)
      continue;
    const Values difference = arguments_of(y, Function::subtract);
    const Value centred = difference.empty() ? Value() : averaged(difference[1]);
    const bool is_centred = centred && centred.is(difference[0]);
    return layer_norm(is_centred ? centred : y, {}, {}, epsilon, is_centred);
  }
  return {};
}

Value as_norm(const Value& value) {
  if (const Values quotient = arguments_of(value, Function::divide); !quotient.empty()) {
    return as_norm(quotient[0], quotient[1]);
  }
  for (const auto& [y, factor] : either_order(value, Function::multiply)) {
    const Values reciprocal = arguments_of(factor, Function::divide);
    const Value norm = reciprocal.empty() ? Value() : as_norm(y, reciprocal[1]);
    if (norm && is_number(reciprocal[0], 1)) return norm;
  }
  return {};
}

bool is_plain_product(const Value& value) {
  return value.node().is<MatMul>() && value.node().epilogue() == nullptr &&
         !value.operand(1).is_constant() && is_literal(value.operand(2), 0);
}

struct Scores {
  Value q;
  Value k;
  Value scale;
  Shape shape;
};

/// Matches q k, perhaps scaled by one number.
std::optional<Scores> as_scores(const Site& site, const Value& scores) {
  std::vector<std::pair<Value, Value>> readings = either_order(scores, Function::multiply);
  const Values quotient = arguments_of(scores, Function::divide);
  if (!quotient.empty() && product(quotient[1].shape()) == 1)
    readings.emplace_back(quotient[0], 1 / quotient[1]);
  readings.emplace_back(scores, site.builder.literal(1, scores.type()));
  for (const auto& [raw, scale] : readings) {
    if (is_plain_product(raw) && site.is_private(raw) && site.is_private(scores) &&
        product(scale.shape()) == 1)
      return Scores{raw.operand(0), raw.operand(1), scale, raw.shape()};
  }
  return std::nullopt;
}

Value as_attention(const Site& site, const Value& scores, const Scoring& scoring) {
  const std::optional<Scores> found = as_scores(site, scores);
  if (!found || found->shape != site.operands[0].shape()) return {};
  return attention(found->q, found->k, site.operands[1], found->scale, scoring);
}

/// An operand that is broadcast to matrices stacked as in `from`, for the same ones stacked as in
/// `to`. Empty if it differs along the axes that are divided anew, unless it has all of them.
Value restacked(const Value& x, const Shape& from, const Shape& to) {
  const Shape own = with_rank(x, static_cast<int>(from.size())).shape();
  if (own == with_matrix(from, own.end()[-2], own.back()))
    return reshape(x, with_matrix(to, own.end()[-2], own.back()));
  const auto common =
      std::mismatch(from.rbegin(), from.rend(), to.rbegin(), to.rend()).first - from.rbegin();
  const Shape kept(own.end() - common, own.end());
  return common >= 2 && product(kept) == product(own) ? reshape(x, kept) : Value();
}

/// Matches scores to which two masks are added. Swin adds a bias, and then a mask for each window,
/// for which it divides the batch into images and their windows.
Value with_two_masks(const Site& site, const Value& logits, const Attention& settings) {
  const Shape outer = logits.shape();
  const auto unshaped = [&](const Value& x) {
    return x.node().is<Reshape>() && site.is_private(x) ? x.operand(0) : x;
  };
  const Value sum = unshaped(logits);
  const Shape inner = sum.shape();
  if (!site.is_private(sum) || inner.size() < 2 ||
      inner != with_matrix(inner, outer.end()[-2], outer.back()))
    return {};
  for (const auto& [rest, second] : either_order(sum, Function::add)) {
    const Value masked = unshaped(rest);
    if (rest.shape() != inner || !site.is_private(masked)) continue;
    for (const auto& [scores, first] : either_order(masked, Function::add)) {
      const std::optional<Scores> found = as_scores(site, scores);
      if (!found || found->shape != outer || masked.shape() != outer ||
          site.node.type.shape.size() != outer.size())
        continue;
      Values x{found->q, found->k, site.operands[1], first};
      for (Value& each : x) each = restacked(each, outer, inner);
      if (!x[0] || !x[1] || !x[2] || !x[3]) continue;
      const Value result =
          attention(x[0], x[1], x[2], found->scale, {.mask = x[3] + second, .settings = settings});
      if (product(result.shape()) == product(site.node.type.shape))
        return reshape(result, site.node.type.shape);
    }
  }
  return {};
}

/// x, if `value` is x with zeros in place of NaN, and nothing else reads x.
Value before_dropping_nan(const Site& site, const Value& value) {
  const Values choice = arguments_of(value, Function::select);
  const Values negated = choice.empty() ? Values() : arguments_of(choice[0], Function::equal);
  const Values same = negated.empty() ? Values() : arguments_of(negated[0], Function::equal);
  const bool matches = !same.empty() && same[0].is(choice[2]) && same[1].is(choice[2]) &&
                       choice[2].node().is<Softmax>() && site.uses[choice[2].id()] == 2 &&
                       is_literal(negated[1], 0) && is_number(choice[1], 0);
  return matches && choice[2].shape() == value.shape() ? choice[2] : Value();
}

Value as_attention(const Site& site, const Target& target) {
  if (!site.is_private(site.operands[0])) return {};
  const Value guarded = before_dropping_nan(site, site.operands[0]);
  const Value weights = guarded ? guarded : site.operands[0];
  if (!weights.node().is<Softmax>()) return {};
  const Attention settings{.drops_nan = bool(guarded)};
  const Value logits = weights.operand(0);
  for (const auto& [scores, mask] : either_order(logits, Function::add)) {
    if (const Value masked = site.is_private(logits)
                                 ? as_attention(site, scores, {.mask = mask, .settings = settings})
                                 : Value())
      return masked;
  }
  if (const Value plain = as_attention(site, logits, {.settings = settings})) return plain;
  // A generated header stores each mask by itself, so only GPUs join them.
  return target.has_half_kernels ? with_two_masks(site, logits, settings) : Value();
}

}  // namespace

bool may_have_composites(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.is<Softmax>() ||
           (node.is<Map>() && node.expression()->result().function == Function::square_root);
  });
}

bool may_stack_masks(const Graph& graph) {
  const auto unshaped = [&](NodeId id) -> const Node& {
    return graph[graph[id].is<Reshape>() ? graph[id].operands[0] : id];
  };
  const auto adds = [&](NodeId id) {
    const Node& node = unshaped(id);
    return node.is<Map>() && node.expression()->result().function == Function::add;
  };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.is<Softmax>() && adds(node.operands[0]) &&
           std::ranges::any_of(unshaped(node.operands[0]).operands, adds);
  });
}

Graph recognise_composites(const Graph& graph, Facts& facts, const Target& target) {
  return rewrite(graph, facts, [&](const Site& site) -> Value {
    const Value value = site.unchanged();
    if (value.is_constant() || !is_float(value.type())) return value;
    const Value found = site.node.is<MatMul>() && is_plain_product(value)
                            ? as_attention(site, target)
                            : as_norm(value);
    return found && found.shape() == value.shape() ? found : value;
  });
}

}  // namespace tenon::passes
