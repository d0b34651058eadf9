// Arithmetic, comparisons and logic.
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

template <Function function>
Results unary(Node& node) {
  return call(function, {node.input(0)});
}

/// Before opset 7, `axis` may say where the second operand's axes lie among the first's.
Value second_operand(const Node& node) {
  Value b = node.input(1);
  if (node.opset() >= 7 || !node.has_attribute("axis") || !node.flag("broadcast")) return b;
  const int rank = node.input(0).rank();
  while (node.axis(0, rank) + b.rank() < rank) b = unsqueeze(b, -1);
  return b;
}

template <Function function>
Results binary(Node& node) {
  return call(function, {node.input(0), second_operand(node)});
}

template <Function function>
Results swapped(Node& node) {
  return call(function, {second_operand(node), node.input(0)});
}

template <Function function>
Value fold_inputs(Node& node) {
  const Values inputs = node.inputs();
  return std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0],
                         [](const Value& a, const Value& b) {
                           return call(function, {a, b});
                         });
}

template <Function function>
Results variadic(Node& node) {
  return fold_inputs<function>(node);
}

/// x^0.5. Unlike a square root, it gives 0 for -0, and infinity for minus infinity.
Value half_power(const Value& x) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return select(equal(x, -infinity), infinity, absolute(square_root(x)));
}

/// x^n for an integer n. A cast of a large n to float32 would lose digits, and with them the parity
/// that gives the sign. So this is x^low * x^(n - low), where low = n % 2^23.
Value whole_power(const Value& x, const Value& exponent) {
  const auto power = [&](const Value& n) { return call(Function::power, {x, cast(n, x.type())}); };
  if (bit_width(exponent.type()) < bit_width(x.type())) return power(exponent);
  const Value low = call(Function::modulo, {exponent, 0x1p23});
  return power(low) * power(exponent - low);
}

Results pow(Node& node) {
  const Value x = node.input(0);
  const Value exponent = second_operand(node);
  // A fixed exponent is a setting of the operator, and the common ones need no logarithm.
  if (exponent.is_constant() && product(exponent.shape()) == 1 && is_float(x.type())) {
    const double value = node.reals(1)[0];
    const Value base = with_rank(x, exponent.rank());
    if (value == 1) return base;
    if (value == -1) return 1 / base;
    if (value == 2) return base * base;
    if (value == 3) return base * base * base;
    if (value == 0.5) return half_power(base);
    const bool is_exact = std::abs(value) < 0x1p24 && static_cast<float>(value) == value;
    if (is_exact && exponent.type() != x.type()) return call(Function::power, {base, value});
  }
  if (is_float(x.type()) && !is_float(exponent.type()))
    return cast(whole_power(widened(x), exponent), x.type());
  const ElementType type = x.type() == exponent.type()  ? x.type()
                           : !is_float(exponent.type()) ? ElementType::int64
                           : !is_float(x.type())        ? ElementType::float64
                                                        : common_type(x.type(), exponent.type());
  return cast(call(Function::power, {cast(x, type), cast(exponent, type)}), x.type());
}

Results mod(Node& node) {
  const Value divisor = node.input(1);
  const Value rest = call(Function::modulo, {node.input(0), divisor});
  if (node.flag("fmod") || !is_signed(rest.type())) return rest;
  // The result takes the divisor's sign, even if it is zero.
  const Value differs =
      logical_or(logical_and(rest < 0, 0 < divisor), logical_and(0 < rest, divisor < 0));
  const Value floored = select(differs, rest + divisor, rest);
  if (!is_float(rest.type())) return floored;
  return select(equal(rest, 0), select(divisor < 0, -absolute(rest), absolute(rest)), floored);
}

Results bit_shift(Node& node) {
  const auto direction = node.attribute<std::string>("direction");
  if (direction != "LEFT" && direction != "RIGHT") {
    fail_invalid("direction is {}, not LEFT or RIGHT", in_quotes(direction));
  }
  return call(direction == "LEFT" ? Function::shift_left : Function::shift_right,
              {node.input(0), node.input(1)});
}

Results is_inf(Node& node) {
  const Value x = node.input(0);
  const auto detect = [&](const char* name, Scalar infinity) {
    if (!node.flag(name, true)) return x < x;
    return equal(x, node.builder().literal(infinity, x.type()));
  };
  return logical_or(detect("detect_negative", lowest_of(x.type())),
                    detect("detect_positive", highest_of(x.type())));
}

Results bitwise_not(Node& node) {
  const Value x = node.input(0);
  return call(Function::bit_xor, {x, node.builder().literal(-1, x.type())});
}

/// Near zero, x / (u - 1) corrects for the rounding in u = 1 + x.
Results log1p(Node& node) {
  const Value x = node.input(0);
  const Value u = 1 + x;
  return select(equal(u, 1), x, select(x < 1, log(u) * (x / (u - 1)), log(u)));
}

/// Near zero, as 2 t / (1 - t) for t = tanh(x / 2), which does not cancel.
Results expm1(Node& node) {
  const Value x = node.input(0);
  const Value t = call(Function::tanh, {x / 2});
  return select(equal(1 + x, 1), x, select(absolute(x) < 1, 2 * t / (1 - t), exp(x) - 1));
}

Results logical_xor(Node& node) { return logical_not(equal(node.input(0), second_operand(node))); }
Results negation(Node& node) { return logical_not(node.input(0)); }
Results is_nan(Node& node) { return logical_not(equal(node.input(0), node.input(0))); }
Results reciprocal(Node& node) { return 1 / node.input(0); }
Results mean_of_inputs(Node& node) { return fold_inputs<Function::add>(node) / node.input_count(); }
Results where(Node& node) { return select(node.input(0), node.input(1), node.input(2)); }

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", 1, unary<Function::absolute>},
      {"Acos", 7, unary<Function::acos>},
      {"Acosh", 9, unary<Function::acosh>},
      {"Add", 1, binary<Function::add>},
      {"And", 1, binary<Function::minimum>},
      {"Asin", 7, unary<Function::asin>},
      {"Asinh", 9, unary<Function::asinh>},
      {"Atan", 7, unary<Function::atan>},
      {"Atanh", 9, unary<Function::atanh>},
      {"BitShift", 11, bit_shift},
      {"BitwiseAnd", 18, binary<Function::bit_and>},
      {"BitwiseNot", 18, bitwise_not},
      {"BitwiseOr", 18, binary<Function::bit_or>},
      {"BitwiseXor", 18, binary<Function::bit_xor>},
      {"Ceil", 1, unary<Function::round_up>},
      {"Cos", 7, unary<Function::cos>},
      {"Cosh", 9, unary<Function::cosh>},
      {"Div", 1, binary<Function::divide>},
      with_rule(rules::compared, {"Equal", 1, binary<Function::equal>}),
      {"Erf", 9, unary<Function::erf>},
      {"Exp", 1, unary<Function::exp>},
      {"Expm1", 29, expm1},
      {"Floor", 1, unary<Function::round_down>},
      {"Greater", 1, swapped<Function::less>},
      {"GreaterOrEqual", 12, swapped<Function::less_equal>},
      {"IsInf", 10, is_inf},
      {"IsNaN", 9, is_nan},
      {"Less", 1, binary<Function::less>},
      {"LessOrEqual", 12, binary<Function::less_equal>},
      {"Log", 1, unary<Function::log>},
      {"Log1p", 29, log1p},
      {"Max", 1, variadic<Function::maximum>},
      {"Mean", 1, mean_of_inputs},
      {"Min", 1, variadic<Function::minimum>},
      {"Mod", 10, mod},
      {"Mul", 1, binary<Function::multiply>},
      {"Neg", 1, unary<Function::negate>},
      {"Not", 1, negation},
      {"Or", 1, binary<Function::maximum>},
      {"Pow", 1, pow},
      {"Reciprocal", 1, reciprocal},
      {"Round", 11, unary<Function::round_even>},
      {"Sign", 9, unary<Function::sign>},
      {"Sin", 7, unary<Function::sin>},
      {"Sinh", 9, unary<Function::sinh>},
      {"Sqrt", 1, unary<Function::square_root>},
      {"Sub", 1, binary<Function::subtract>},
      {"Sum", 1, variadic<Function::add>},
      {"Tan", 7, unary<Function::tan>},
      with_rule(rules::selected, {"Where", 9, where}),
      {"Xor", 1, logical_xor},
  };
}

}  // namespace tenon::ops
