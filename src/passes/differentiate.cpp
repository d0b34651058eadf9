#include "passes/differentiate.hpp"

#include <numbers>

#include "ir/printer.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

// An empty Value stands for a change that is known to be zero.

Value sum(const Value& a, const Value& b) { return a && b ? a + b : a ? a : b; }
Value zeros(const Value& like, ElementType type) {
  return broadcast_to(like.builder().literal(0, type), like.shape());
}
Value or_zeros(const Value& change, const Value& like) {
  return change ? change : zeros(like, like.type());
}

/// change * slope, except that a zero change gives zero even where the slope is infinite or NaN.
Value scaled(const Value& change, Operand slope) {
  return change ? select(equal(change, 0), change, change * slope) : change;
}

Value either(const Value& condition, const Value& yes, const Value& no) {
  if (!yes && !no) return {};
  return select(condition, yes ? Operand(yes) : 0, no ? Operand(no) : 0);
}

Value sigmoid(const Value& x) { return call(Function::sigmoid, {x}); }
Value bell(const Value& x) { return sigmoid(x) * sigmoid(-x); }
Value truth(const Value& condition, const Value& like) { return cast(condition, like.type()); }

/// The slope of x sigmoid(u), where u has the slope `du`.
Value gated_slope(const Value& x, const Value& u, Operand du) {
  return sigmoid(u) + scaled(bell(u), x * du);
}

/// The slope of y = function(x). Empty if it is zero.
Value slope_of(Function function, const Value& x, const Value& y) {
  using enum Function;
  constexpr double gelu_scale = 1.5957691216057308;
  // clang-format off
  switch (function) {
    case absolute: return call(sign, {x});
    case relu: return truth(x > 0, x);
    case square_root: return 0.5 / y;
    case exp: return y;
    case log: return 1 / x;
    case tanh: return 4 * bell(2 * x);
    case erf: return 2 * std::numbers::inv_sqrtpi * ir::exp(-x * x);
    case sin: return call(cos, {x});
    case cos: return -call(sin, {x});
    case tan: return 1 + y * y;
    case asin: return 1 / ir::square_root(1 - x * x);
    case acos: return -1 / ir::square_root(1 - x * x);
    case atan: return 1 / (1 + x * x);
    case sinh: return call(cosh, {x});
    case cosh: return call(sinh, {x});
    case asinh: return 1 / ir::square_root(x * x + 1);
    case acosh: return 1 / ir::square_root(x * x - 1);
    case atanh: return 1 / (1 - x * x);
    case Function::sigmoid: return bell(x);
    case silu: return gated_slope(x, x, 1);
    case softplus: return passes::sigmoid(x);
    case softsign: return 1 / ((1 + ir::absolute(x)) * (1 + ir::absolute(x)));
    case mish: return call(tanh, {call(softplus, {x})}) + scaled(4 * bell(2 * call(softplus, {x})), x * passes::sigmoid(x));
    case gelu: return 0.5 + 0.5 * call(erf, {x / std::numbers::sqrt2}) + x * ir::exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    case gelu_tanh: return gated_slope(x, gelu_scale * x * (1 + 0.044715 * x * x), gelu_scale * (1 + 3 * 0.044715 * x * x));
    case hard_swish: return ir::select(x < -3, 0, ir::select(x > 3, 1, x / 3 + 0.5));
    case sign: case round_down: case round_up: case round_even: return {};
    default: fail_unsupported("{} has no derivative", info(function).name);
  }
  // clang-format on
}

/// The change of y = function(x...), where each x changes by its d.
Value change_of_call(Function function, const Values& x, const Values& d, const Value& y) {
  switch (function) {
    case Function::add:
      return sum(d[0], d[1]);
    case Function::subtract:
      return sum(d[0], d[1] ? -d[1] : d[1]);
    case Function::negate:
      return -d[0];
    case Function::multiply:
      return sum(scaled(d[0], x[1]), scaled(d[1], x[0]));
    case Function::divide:
      return sum(scaled(d[0], 1 / x[1]), scaled(d[1], -y / x[1]));
    case Function::modulo:
      return sum(d[0], scaled(d[1], call(Function::round_even, {(y - x[0]) / x[1]})));
    case Function::power:
      return sum(scaled(d[0], scaled(x[1], call(Function::power, {x[0], x[1] - 1}))),
                 scaled(d[1], scaled(y, log(x[0]))));
    case Function::minimum:
      return either(x[1] < x[0], d[1], d[0]);
    case Function::maximum:
      return either(x[0] < x[1], d[1], d[0]);
    case Function::clip:
      return either(x[2] < maximum(x[0], x[1]), d[2], either(x[0] < x[1], d[1], d[0]));
    case Function::select:
      return either(x[0], d[1], d[2]);
    case Function::leaky_relu:
      return either(x[0] < 0, sum(scaled(d[0], x[1]), scaled(d[1], x[0])), d[0]);
    case Function::elu:
      return either(x[0] < 0, sum(scaled(d[0], x[1] * exp(x[0])), scaled(d[1], exp(x[0]) - 1)),
                    d[0]);
    case Function::hard_sigmoid:
      return either(logical_and(y > 0, y < 1),
                    sum(sum(scaled(d[0], x[1]), scaled(d[1], x[0])), d[2]), {});
    default:
      const Value slope = slope_of(function, x[0], y);
      return slope ? scaled(d[0], slope) : slope;
  }
}

bool any_changes(const Values& changes) {
  return std::ranges::any_of(changes,
                             [](const Value& change) { return static_cast<bool>(change); });
}

Value change_of_map(const Expression& expression, const Values& operands, const Values& changes) {
  Values values;
  Values results;
  for (const Instruction& instruction : expression.instructions) {
    const auto& [function, type, positions, literal] = instruction;
    Values x;
    Values d;
    for (const int position : instruction.used_arguments()) {
      x.push_back(values[position]);
      d.push_back(results[position]);
    }
    values.push_back(function == Function::operand   ? operands[positions[0]]
                     : function == Function::literal ? operands[0].builder().literal(literal, type)
                     : function == Function::cast    ? cast(x[0], type)
                                                     : apply_function(function, x));
    results.push_back(function == Function::operand        ? changes[positions[0]]
                      : !is_float(type) || !any_changes(d) ? Value()
                      : function == Function::cast         ? cast(d[0], type)
                                                   : change_of_call(function, x, d, values.back()));
  }
  return results.back();
}

/// The product's slope along one term is the product of the others, which is not y / x at a zero.
Value change_of_product(const Axes& axes, const Value& x, const Value& change) {
  const Value is_zero = truth(equal(x, 0), x);
  const Value safe = x + is_zero;
  const Value no_other_zero = equal(reduce(Reduction::sum, is_zero, axes), is_zero);
  return reduce(Reduction::sum,
                either(no_other_zero, change * reduce(Reduction::product, safe, axes) / safe, {}),
                axes);
}

/// The change of a float node, at least one of whose operands changes.
Value change_of(const Node& node, const Values& x, const Values& d, const Value& y) {
  const auto on_changes = [&](std::initializer_list<size_t> linear) {
    Values operands = x;
    for (const size_t i : linear) operands[i] = or_zeros(d[i], x[i]);
    return y.builder().add(node.primitive, operands, node.type);
  };
  const auto refuse = [&]() -> Value {
    fail_unsupported("node {}: Tenon cannot differentiate {}", in_quotes(node.name),
                     to_string(node.primitive));
  };
  return match(
      node.primitive, [&](const Map& map) { return change_of_map(map.expression, x, d); },
      [&](const AnyOf<View, Reshape, Gather, GatherElements> auto&) { return on_changes({0}); },
      [&](const MatMul&) {
        return sum(d[0] ? matmul(d[0], x[1]) : d[0], sum(d[1] ? matmul(x[0], d[1]) : d[1], d[2]));
      },
      [&](const Concat& joint) {
        Values parts;
        for (size_t i = 0; i < x.size(); ++i) parts.push_back(or_zeros(d[i], x[i]));
        return concat(parts, joint.axis);
      },
      [&](const Reduce& fold) {
        if (fold.kind == Reduction::sum) return on_changes({0});
        if (fold.kind == Reduction::product) return change_of_product(fold.axes, x[0], d[0]);
        // Equal extremes share the slope.
        return reduce(Reduction::sum, either(equal(x[0], y), d[0], {}), fold.axes) /
               reduce(Reduction::sum, truth(equal(x[0], y), y), fold.axes);
      },
      [&](const Scatter& update) {
        const bool is_linear = update.combine.value_or(Reduction::sum) == Reduction::sum;
        return is_linear ? on_changes({0, 2}) : refuse();
      },
      [&](const PrefixScan& scan) {
        return scan.kind == Reduction::sum ? on_changes({0}) : refuse();
      },
      [&](const AnyOf<Sort, Loop, Result> auto&) { return refuse(); },
      // Sources have no operands, and composites have been decomposed.
      [&](const AnySource auto&) { return refuse(); },
      [&](const AnyComposite auto&) { return refuse(); });
}

}  // namespace

Graph differentiate(const Graph& original, Facts& facts, ElementType type) {
  const Graph graph = optimise(original, facts, {});
  Builder builder(facts);
  Values values(graph.nodes.size());
  Values changes(graph.nodes.size());
  for (const NodeId id : graph.inputs) values[id] = builder.input(graph[id].type);
  for (const NodeId id : graph.inputs) {
    const Value change = builder.input({type, graph[id].type.shape});
    if (is_float(graph[id].type.element)) changes[id] = cast(change, graph[id].type.element);
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Input>()) continue;
    Values x;
    Values d;
    for (const NodeId operand : node.operands) {
      x.push_back(values[operand]);
      d.push_back(changes[operand]);
    }
    builder.set_name(node.name);
    values[id] = builder.add(node.primitive, x, node.type);
    if (!is_float(node.type.element) || !any_changes(d)) continue;
    const Value change = change_of(node, x, d, values[id]);
    if (change) changes[id] = broadcast_to(change, node.type.shape);
  }
  Values outputs;
  for (const NodeId id : graph.outputs) {
    const Value change = changes[id] ? cast(changes[id], type) : zeros(values[id], type);
    // Where a result is NaN, its change is NaN too.
    outputs.push_back(changes[id]
                          ? select(equal(values[id], values[id]), change, cast(values[id], type))
                          : change);
  }
  return builder.finish(outputs);
}

}  // namespace tenon::passes
