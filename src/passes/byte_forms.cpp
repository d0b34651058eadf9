#include "passes/byte_forms.hpp"

#include <algorithm>
#include <cmath>

#include "ir/quantised.hpp"
#include "ir/size_folding.hpp"

namespace tenon::passes {
namespace {

std::optional<double> one_constant(const Value& x) {
  if (!x.is_constant() || product(x.shape()) != 1) return std::nullopt;
  return to_doubles(evaluate_now(x))[0];
}

/// Walks from a result towards the value that it is made from.
struct Unwrapping {
  const Site& site;
  Value x;
  bool is_private = true;

  void step_to(const Value& operand) {
    x = operand;
    is_private = is_private && site.is_private(x);
  }
  bool take(Function function) {
    const Values arguments = arguments_of(x, function);
    if (!arguments.empty()) step_to(arguments[0]);
    return !arguments.empty();
  }
  /// For function(x, a constant number), which it returns.
  std::optional<double> take_with_number(Function function) {
    const Values arguments = arguments_of(x, function);
    const auto number = arguments.empty() ? std::nullopt : one_constant(arguments[1]);
    if (number) step_to(arguments[0]);
    return number;
  }
};

std::optional<Scaled> checked(const Unwrapping& found, double scale, double zero) {
  if (!std::isnormal(static_cast<float>(scale)) || scale < 0 ||
      zero != std::clamp(std::round(zero), 0.0, 255.0))
    return std::nullopt;
  return Scaled{found.x, {static_cast<float>(scale), static_cast<int>(zero)}, found.is_private};
}

/// For (bytes - zero) * scale. As in `as_quantised`, the zero point of int8 is counted 128 more.
std::optional<Scaled> as_scaled_bytes(const Site& site, const Value& reals) {
  if (reals.is_constant() || reals.type() != ElementType::float32) return std::nullopt;
  Unwrapping found{site, reals};
  const auto scale = found.take_with_number(Function::multiply);
  const auto zero = scale ? found.take_with_number(Function::subtract) : std::nullopt;
  if (!zero || !found.take(Function::cast) || !is_byte(found.x.type())) return std::nullopt;
  return checked(found, *scale, *zero + (found.x.type() == ElementType::int8 ? 128 : 0));
}

}  // namespace

Value to_bytes(const Value& reals, ByteScale by) {
  return cast(clip(call(Function::round_even, {reals / by.scale}) + by.zero, 0, 255),
              ElementType::uint8);
}

Value to_reals(const Value& bytes, ByteScale by) {
  if (const auto* view = bytes.node().as<View>()) {
    // The bytes are converted in the order in which they lie.
    Axes order = axis_range(0, bytes.rank());
    std::ranges::stable_sort(order, {}, [&](int axis) { return view->axes[axis].source; });
    const auto has_source = [&](int axis) { return view->axes[axis].source != View::no_source; };
    if (!std::is_sorted(std::ranges::find_if(order, has_source), order.end())) {
      return permute(to_reals(permute(bytes, order), by), inverse_of(order));
    }
  }
  return (cast(bytes, ElementType::float32) - by.zero) * by.scale;
}

Value saturated_floats(const Value& bytes) {
  const Values floats = is_byte(bytes.type()) ? arguments_of(bytes, Function::cast) : Values();
  const Values clipped = floats.empty() || floats[0].type() != ElementType::float32
                             ? Values()
                             : arguments_of(floats[0], Function::clip);
  const double lowest = bytes.type() == ElementType::int8 ? -128 : 0;
  const bool fits =
      !clipped.empty() && is_literal(clipped[1], lowest) && is_literal(clipped[2], lowest + 255);
  if (!fits) return {};
  const Values sum = arguments_of(clipped[0], Function::add);
  const auto zero = sum.empty() ? std::nullopt : literal_of(sum[1]);
  const Value steps = zero && *zero == std::round(*zero) ? sum[0] : clipped[0];
  return arguments_of(steps, Function::round_even).empty() ? Value() : floats[0];
}

std::optional<Scaled> as_quantised(const Site& site, const Value& bytes) {
  if (!saturated_floats(bytes)) return std::nullopt;
  Unwrapping found{site, bytes};
  found.take(Function::cast);
  found.take(Function::clip);
  found.take(Function::round_even);
  // A number that is added to anything but whole steps is no zero point.
  double zero = 0;
  if (const Values sum = arguments_of(found.x, Function::add);
      !sum.empty() && !arguments_of(sum[0], Function::round_even).empty()) {
    const std::optional<double> number = found.take_with_number(Function::add);
    if (!number) return std::nullopt;
    zero = *number;
  }
  found.take(Function::round_even);
  const double scale = found.take_with_number(Function::divide).value_or(1);
  return checked(found, scale, zero + (bytes.type() == ElementType::int8 ? 128 : 0));
}

std::optional<Scaled> as_dequantised(const Site& site, const Value& reals) {
  if (reals.is_constant() || reals.type() != ElementType::float32) return std::nullopt;
  if (reals.node().is<View>()) {
    std::optional<Scaled> inner = as_dequantised(site, reals.operand(0));
    if (!inner) return std::nullopt;
    return Scaled{reals.builder().add(Primitive(reals.node().primitive), {inner->x},
                                      {inner->x.type(), reals.shape()}),
                  inner->by, false};
  }
  const std::optional<Scaled> found = as_scaled_bytes(site, reals);
  return found && found->x.type() == ElementType::uint8 ? found : std::nullopt;
}

Value before_second_rounding(const Site& site, const Value& reals) {
  const std::optional<Scaled> last = as_scaled_bytes(site, reals);
  const std::optional<Scaled> rounding = last ? as_quantised(site, last->x) : std::nullopt;
  if (!rounding || rounding->by != last->by || !std::isfinite(256 * last->by.scale)) return {};
  Value source = rounding->x;
  while (source.node().is<View>() || source.node().is<Reshape>()) source = source.operand(0);
  const std::optional<Scaled> first = as_scaled_bytes(site, source);
  return first && first->by == last->by && rounding->x.shape() == reals.shape() ? rounding->x
                                                                                : Value();
}

bool computes_bytes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.is<Loop>() ? computes_bytes(*node.body())
                           : !node.is_constant() && is_byte(node.type.element);
  });
}

}  // namespace tenon::passes
