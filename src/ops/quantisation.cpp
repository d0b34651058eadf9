// Linear quantisation: a real number is (an integer - zero point) * scale.
#include "ops/precision.hpp"
#include "ops/table.hpp"
#include "ops/windows.hpp"

namespace tenon::ops {
namespace {

bool is_single(const Value& x) {
  return x.rank() == 0 || x.facts().decide(equal(product(x.shape()), 1), false);
}

/// One value for the whole tensor, or one for each position of `axis`.
Value per_position(const Value& values, int64_t axis, const Value& x) {
  if (is_single(values)) return reshape(values, {});
  return broadcast_operand(along_axis(values, normalise_axis(axis, x.rank()), x.rank()), x.shape());
}

/// A scale or a zero point, for the whole of x, along an axis, or in blocks along an axis.
Value parameter(const Node& node, int position, const Value& x, ElementType type) {
  const Value values = cast(node.input(position), type);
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

/// x / scale, as a whole float.
Value steps_of(const Node& node) {
  const Value x = node.input(0);
  const ElementType type =
      node.element_type("precision", common_type(x.type(), node.input(1).type()));
  if (!is_float(type)) {
    const Value wide = cast(x, ElementType::int64);
    const Value steps = rounded_quotient(wide, parameter(node, 1, x, wide.type()));
    // A quotient beyond 2^20 saturates, whatever the zero point. Up to that, float32 is exact.
    return cast(clip(steps, -0x1p20, 0x1p20), ElementType::float32);
  }
  const Value quotient = widened(cast(x, type)) / widened(parameter(node, 1, x, type));
  return rounded(widened(cast(quotient, type)));
}

Results quantize_linear(Node& node) {
  const Value steps = steps_of(node);
  if (!node.has_input(2))
    return saturated(steps, node.element_type("output_dtype", ElementType::uint8));
  return saturated(steps + parameter(node, 2, steps, steps.type()), node.input(2).type());
}

Results dequantize_linear(Node& node) {
  const ElementType type = node.element_type("output_dtype", node.input(1).type());
  Value x = cast(node.input(0), ElementType::float32);
  if (node.has_input(2)) x = x - parameter(node, 2, x, ElementType::float32);
  return cast(x * parameter(node, 1, x, ElementType::float32), type);
}

Results dynamic_quantize_linear(Node& node) {
  const Value x = node.input(0);
  const Axes axes = axis_range(0, x.rank());
  const Value low = reshape(minimum(reduce(Reduction::minimum, x, axes), 0), {});
  const Value high = reshape(maximum(reduce(Reduction::maximum, x, axes), 0), {});
  const Value scale = select(equal(high, low), 1, (high - low) / 255);
  const Value zero = saturated(-low / scale, ElementType::uint8);
  return Values{saturated(rounded(x / scale) + cast(zero, x.type()), ElementType::uint8), scale,
                zero};
}

/// Turns a vector to lie along `axis` of x. A tensor of any other rank broadcasts as it is.
Value lined_up(const Value& values, int axis, const Value& x) {
  return values.rank() == 1 ? per_position(values, axis, x) : values;
}

/// The narrowest float type in which a sum of this many products of bytes is exact.
ElementType exact_type(const Size& terms) {
  constexpr int64_t most_in_float32 = (int64_t{1} << 24) / (255 * 255);
  return terms.is_constant() && terms.constant_term() <= most_in_float32 ? ElementType::float32
                                                                         : ElementType::float64;
}

/// An input less its zero point, which may vary along `axis`.
Value centred(const Node& node, int position, int zero, int axis, ElementType type) {
  const Value x = cast(node.input(position), type);
  return node.has_input(zero) ? x - lined_up(cast(node.input(zero), type), axis, x) : x;
}

/// The second factor and its zero point are the inputs `weights` and `weights_zero`.
Value exact_product(const Node& node, int weights, int weights_zero) {
  const ElementType type = exact_type(node.input(0).size(-1));
  return matrix_product(centred(node, 0, 2, -2, type),
                        centred(node, weights, weights_zero, -1, type));
}

Value exact_convolution(Node& node, int weights, int weights_zero, const Value& bias) {
  constexpr ElementType type = ElementType::float64;
  return convolve_as(node, centred(node, 0, 2, 1, type),
                     centred(node, weights, weights_zero, 0, type), bias ? cast(bias, type) : bias);
}

Value wrapped(const Value& sums) {
  return cast(cast(sums, ElementType::int64), ElementType::int32);
}

/// Rescales the sums from the product of the inputs' scales to the output's scale and zero point.
Value requantised(const Node& node, const Value& sums, int first_axis, int second_axis) {
  const auto scale = [&](int position, int axis) {
    return lined_up(cast(node.input(position), ElementType::float32), axis, sums);
  };
  const Value factor = scale(1, first_axis) * scale(4, second_axis) / scale(6, first_axis);
  const Value zero = lined_up(cast(node.input(7), ElementType::float32), first_axis, sums);
  return saturated(rounded(cast(sums, ElementType::float32) * factor) + zero, node.input(7).type());
}

Results matmul_integer(Node& node) { return wrapped(exact_product(node, 1, 3)); }
Results qlinear_matmul(Node& node) { return requantised(node, exact_product(node, 3, 5), -2, -1); }
Results conv_integer(Node& node) { return wrapped(exact_convolution(node, 1, 3, {})); }

Results qlinear_conv(Node& node) {
  return requantised(node, exact_convolution(node, 3, 5, node.optional_input(8)), 1, 1);
}

}  // namespace

Operators quantisation_operators() {
  constexpr const char* in_floats = "Computed exactly in floats, and slower than a float32 model";
  return {
      {"ConvInteger", 10, conv_integer, in_floats},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
      {"MatMulInteger", 10, matmul_integer, in_floats},
      {"QLinearConv", 10, qlinear_conv, in_floats},
      {"QLinearMatMul", 10, qlinear_matmul, in_floats},
      {"QuantizeLinear", 10, quantize_linear},
  };
}

}  // namespace tenon::ops
