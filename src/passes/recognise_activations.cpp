// Exporters write some activations as several elementwise operators. One function is quicker.
#include <numbers>

#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

/// x, if `gate` is 1 + erf(x / sqrt 2), where the model has rounded the constant to `type`.
Value input_of_erf_gate(const Value& gate, ElementType type) {
  const auto is_rounded = [&](const Value& constant, double exact) {
    return is_number(constant, to_double(to_scalar(exact, type), type));
  };
  for (const auto& [term, one] : either_order(gate, Function::add)) {
    const Values erf = arguments_of(term, Function::erf);
    if (erf.empty() || !is_number(one, 1)) continue;
    const Values quotient = arguments_of(erf[0], Function::divide);
    if (!quotient.empty() && is_rounded(quotient[1], std::numbers::sqrt2)) return quotient[0];
    for (const auto& [x, factor] : either_order(erf[0], Function::multiply)) {
      if (is_rounded(factor, 1 / std::numbers::sqrt2)) return x;
    }
  }
  return {};
}

/// The product of x, the gate and 0.5, grouped in any way.
Value as_gelu(const Value& pair, const Value& single, ElementType type) {
  for (const auto& [a, b] : either_order(pair, Function::multiply)) {
    for (const auto& [gate, other, half] :
         {std::array{a, b, single}, {a, single, b}, {single, a, b}}) {
      const Value x = input_of_erf_gate(gate, type);
      if (x && x.is(other) && is_number(half, 0.5)) return call(Function::gelu, {x});
    }
  }
  return {};
}

/// x, if `value` is x * clip(x + 3, 0, 6).
Value input_of_six_fold_swish(const Value& value) {
  for (const auto& [x, gate] : either_order(value, Function::multiply)) {
    const Values clipped = arguments_of(gate, Function::clip);
    if (clipped.empty()) continue;
    for (const auto& [term, shift] : either_order(clipped[0], Function::add)) {
      if (term.is(x) && is_number(shift, 3) && is_number(clipped[1], 0) && is_number(clipped[2], 6))
        return x;
    }
  }
  return {};
}

Value as_activation(const Value& value, ElementType type) {
  if (const Values quotient = arguments_of(value, Function::divide); !quotient.empty()) {
    const Value x = input_of_six_fold_swish(quotient[0]);
    if (x && is_number(quotient[1], 6)) return call(Function::hard_swish, {x});
  }
  for (const auto& [x, gate] : either_order(value, Function::multiply)) {
    const Values soft = arguments_of(gate, Function::sigmoid);
    if (!soft.empty() && soft[0].is(x)) return call(Function::silu, {x});
    const Values hard = arguments_of(gate, Function::hard_sigmoid);
    if (!hard.empty() && hard[0].is(x) && is_number(hard[1], 1.0 / 6) && is_number(hard[2], 0.5)) {
      return call(Function::hard_swish, {x});
    }
    if (const Value gelu = as_gelu(x, gate, type)) return gelu;
  }
  return {};
}

}  // namespace

Graph recognise_activations(const Graph& graph, Facts& facts, const Target& target) {
  return rewrite(graph, facts, [&](const Site& site) -> Value {
    // Not in float64, where replacing the model's rounded sqrt 2 would change the result.
    if (!site.node.is<Map>() || site.node.type.element != ElementType::float32) return {};
    Value activation = as_activation(site.unchanged(), ElementType::float32);
    // A float16 sqrt 2 is a fifth of a rounding off. A header keeps it, as one of its stored
    // weights.
    if (!activation && target.fuses_epilogues && site.node.model_type == ElementType::float16)
      activation = as_activation(site.unchanged(), ElementType::float16);
    return activation && activation.shape() == site.node.type.shape ? activation : Value();
  });
}

}  // namespace tenon::passes
