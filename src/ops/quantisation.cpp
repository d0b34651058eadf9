#include "ops/quantisation.hpp"

#include "ir/quantised.hpp"
#include "ops/narrow_types.hpp"
#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// One value for the whole tensor, or one for each position of `axis`.
Value per_position(const Value& values, int64_t axis, const Value& x) {
  if (is_single(values)) return reshape(values, {});
  return broadcast_operand(along_axis(values, normalise_axis(axis, x.rank()), x.rank()), x.shape());
}

/// A scale or a zero point, for the whole of x, along an axis, or in blocks along an axis.
Value parameter(const Node& node, int position, const Value& x, ElementType type) {
  const Value values = cast(decoded_input(node, position), type);
  const int64_t block = node.attribute("block_size", 0);
  if (block < 0) fail_invalid("block_size is {}", block);
  if (block == 0) return per_position(values, node.attribute("axis", 1), x);
  const int axis = node.axis(1, x.rank());
  Shape shape = x.shape();
  shape[axis] = ceil_divide(shape[axis], Size(block));
  const Value blocks = node.builder().iota(x.size(axis)) / node.builder().size(block);
  return gather(with_shape(values, shape), blocks, axis);
}

Value rounded(const Value& x) { return call(Function::round_even, {x}); }

/// a / b for integers, rounded to the nearest and at a tie to the even one.
Value rounded_quotient(const Value& a, const Value& b) {
  const Value quotient = a / b;
  const Value rest = absolute(a - quotient * b);
  const Value lacking = absolute(b) - rest;
  const Value is_even = equal(call(Function::modulo, {quotient, 2}), 0);
  const Value away = call(Function::sign, {a}) * call(Function::sign, {b});
  return select(select(is_even, rest <= lacking, rest < lacking), quotient, quotient + away);
}

/// x / scale, as a float that `is_whole` or not.
Value steps_of(const Node& node, bool is_whole) {
  const Value x = node.input(0);
  const ElementType type =
      node.element_type("precision", common_type(x.type(), decoded_input(node, 1).type()));
  if (!is_float(type)) {
    if (!is_whole)
      return cast(x, ElementType::float64) / parameter(node, 1, x, ElementType::float64);
    const Value wide = cast(x, ElementType::int64);
    const Value steps = rounded_quotient(wide, parameter(node, 1, x, wide.type()));
    // A quotient beyond 2^20 saturates, whatever the zero point. Up to that, float32 is exact.
    return cast(clip(steps, -0x1p20, 0x1p20), ElementType::float32);
  }
  const Value quotient = widened(cast(x, type)) / widened(parameter(node, 1, x, type));
  return is_whole ? rounded(widened(cast(quotient, type))) : widened(cast(quotient, type));
}

Value quantise_narrow(const Node& node, ElementType type) {
  Value steps = steps_of(node, is_narrow_integer(type));
  if (node.has_input(2)) steps = steps + parameter(node, 2, steps, steps.type());
  if (!is_narrow_integer(type)) return encode(node, steps, type);
  const auto [lowest, highest] = range_of(type);
  return encode(node, clip(steps, lowest, highest), type);
}

Results quantize_linear(Node& node) {
  if (const ElementType type = node.stated_output(0).type; is_narrow(type))
    return quantise_narrow(node, type);
  const Value steps = steps_of(node, true);
  if (!node.has_input(2))
    return saturated(steps, node.element_type("output_dtype", ElementType::uint8));
  return saturated(steps + parameter(node, 2, steps, steps.type()), node.input(2).type());
}

/// Stored weights keep their codes, so that a kernel can read those.
Value dequantised_weights(const Node& node, const Codes& codes) {
  const Value x = node.input(0);
  const int64_t block = node.attribute("block_size", 0);
  Dims blocks = Dims::filled(x.rank(), 1);
  Shape shape = x.shape();
  if (block > 0) {
    const int axis = node.axis(1, x.rank());
    blocks[axis] = block;
    shape[axis] = ceil_divide(shape[axis], Size(block));
  }
  const auto fitted = [&](int position) {
    return block > 0 ? with_shape(decoded_input(node, position), shape)
                     : parameter(node, position, x, ElementType::float32);
  };
  return dequantise(*codes.format, codes.elements, x.shape(), fitted(1),
                    node.has_input(2) ? Operand(fitted(2)) : 0, blocks);
}

Results dequantize_linear(Node& node) {
  const ElementType type = node.element_type("output_dtype", decoded_input(node, 1).type());
  const Value given = decoded_input(node, 0);
  const Codes codes(given);
  if (given.is_constant() && given.rank() > 1 && codes.format != nullptr)
    return cast(dequantised_weights(node, codes), type);
  Value x = cast(given, ElementType::float32);
  if (node.has_input(2)) x = x - parameter(node, 2, x, ElementType::float32);
  return cast(x * parameter(node, 1, x, ElementType::float32), type);
}

ContentsList quantize_rule(RuleSite& site) {
  site.take_tensors(1, 2);
  const Contents* zero = site.take_tensors(2, 3);
  const Contents* result =
      zero != nullptr ? zero : site.make_tensor(type_named_by(site.node(), "output_dtype"));
  if (result != nullptr && result->kind == Kind::strings)
    site.refuse(formatted("invalid types: {} quantises to strings", describe(site.node())));
  return {result};
}

Results dynamic_quantize_linear(Node& node) {
  const auto [bytes, scale, zero] = quantised_by_range(node.input(0));
  return Values{bytes, scale, zero};
}

}  // namespace

bool is_single(const Value& x) {
  return x.rank() == 0 || x.facts().decide(equal(product(x.shape()), 1), false);
}

Value dequantised_input(const Node& node, int position, int scale, int zero) {
  const auto number = [&](int which) {
    return reshape(cast(node.input(which), ElementType::float32), {});
  };
  const Value x = cast(node.input(position), ElementType::float32);
  return (node.has_input(zero) ? x - number(zero) : x) * number(scale);
}

Value with_zero_point(const Value& steps, const Value& zero, ElementType type) {
  return zero ? saturated(steps + cast(zero, steps.type()), zero.type()) : saturated(steps, type);
}

Quantised quantised_by_range(const Value& x) {
  const Axes axes = axis_range(0, x.rank());
  const Value low = reshape(minimum(reduce(Reduction::minimum, x, axes), 0), {});
  const Value high = reshape(maximum(reduce(Reduction::maximum, x, axes), 0), {});
  const Value scale = select(equal(high, low), 1, (high - low) / 255);
  const Value zero = saturated(-low / scale, ElementType::uint8);
  return {with_zero_point(rounded(x / scale), zero, zero.type()), scale, zero};
}

Codes::Codes(const Value& given)
    : format(is_float(given.type()) ? nullptr : format_of(given.type())), elements(given) {
  const auto* packed = given.node().as<Dequantise>();
  // What an earlier node has dequantised has a scale, and is only a tensor of floats.
  if (packed == nullptr || !is_literal(given.operand(1), 1) || !is_literal(given.operand(2), 0))
    return;
  format = packed->format;
  elements = given.operand(0);
}

Operators quantisation_operators() {
  return {
      taking(Kind::codes, with_rule(rules::decoded, {"DequantizeLinear", 10, dequantize_linear})),
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
      with_rule(quantize_rule, {"QuantizeLinear", 10, quantize_linear}),
      taking(Kind::codes,
             with_rule(rules::decoded, of_microsoft("DequantizeLinear", dequantize_linear))),
      with_rule(quantize_rule, of_microsoft("QuantizeLinear", quantize_linear)),
  };
}

}  // namespace tenon::ops
