// Layers that take bytes. Products sum them exactly, and the others work on the real numbers.
#include "ir/quantised.hpp"
#include "ops/precision.hpp"
#include "ops/quantisation.hpp"
#include "ops/table.hpp"
#include "ops/windows.hpp"

namespace tenon::ops {
namespace {

/// A tensor of bytes and its zero point, which may be empty.
struct Bytes {
  Value x;
  Value zero;
};

Bytes bytes_at(const Node& node, int position, int zero) {
  return {node.input(position), node.optional_input(zero)};
}

Value real_at(const Node& node, int position) {
  return cast(node.input(position), ElementType::float32);
}

/// Turns a vector to lie along `axis` of x. A tensor of any other rank broadcasts as it is.
Value lined_up(const Value& values, int axis, const Value& x) {
  if (is_single(values)) return reshape(values, {});
  if (values.rank() != 1) return values;
  return broadcast_operand(along_axis(values, normalise_axis(axis, x.rank()), x.rank()), x.shape());
}

Value one_number(const Value& values) { return values ? reshape(values, {}) : values; }
Value as_vector(const Value& values) { return values ? flatten(values, 0, values.rank()) : values; }

/// a b + bias, in int32. The zero point of a may vary by row, and that of b by column.
Value exact_product(const Bytes& a, const Bytes& b, const Value& bias = {}) {
  const auto is_by_column = [](const Value& values) {
    return !values || is_single(values) || values.rank() == 1;
  };
  if (b.x.rank() == 2 && is_static(b.x.shape()) && (!a.zero || is_single(a.zero)) &&
      is_by_column(b.zero) && is_by_column(bias))
    return convolve_integers(a.x, unsqueeze(b.x, 0), as_vector(bias), one_number(a.zero),
                             as_vector(b.zero), {}, {});
  const ElementType type = exact_type(a.x.size(-1));
  const auto centred = [&](const Bytes& factor, int axis) {
    const Value x = cast(factor.x, type);
    return factor.zero ? x - lined_up(cast(factor.zero, type), axis, x) : x;
  };
  const Value sums = cast(cast(matrix_product(centred(a, -2), centred(b, -1)), ElementType::int64),
                          ElementType::int32);
  return bias ? sums + broadcast_operand(bias, sums.shape()) : sums;
}

Value exact_convolution(const Node& node, const Bytes& image, const Bytes& weights,
                        const Value& bias) {
  const Sliding sliding =
      sliding_of(node, spatial_sizes(image.x), kernel_of_weights(node, image.x, weights.x));
  return channels_first(convolve_integers(channels_last(image.x), taps_first(node, weights.x), bias,
                                          one_number(image.zero), as_vector(weights.zero),
                                          sliding.windows, sliding.outputs));
}

Value whole_steps(const Value& x) { return call(Function::round_even, {x}); }

/// Rescales the sums from the product of the inputs' scales to the output's scale and zero point.
Value requantised(const Node& node, const Value& sums, int first_axis, int second_axis) {
  const auto along = [&](int position, int axis) {
    return lined_up(real_at(node, position), axis, sums);
  };
  const Value factor = along(1, first_axis) * along(4, second_axis) / along(6, first_axis);
  return saturated(whole_steps(cast(sums, ElementType::float32) * factor) + along(7, first_axis),
                   node.input(7).type());
}

/// y as bytes, with the node's inputs `scale` and `scale` + 1, the zero point.
Value quantised_result(const Node& node, const Value& y, int scale, ElementType type) {
  return with_zero_point(whole_steps(y / one_number(real_at(node, scale))),
                         one_number(node.optional_input(scale + 1)), type);
}

Results matmul_integer(Node& node) {
  return exact_product(bytes_at(node, 0, 2), bytes_at(node, 1, 3));
}
Results conv_integer(Node& node) {
  return exact_convolution(node, bytes_at(node, 0, 2), bytes_at(node, 1, 3), {});
}

Results qlinear_matmul(Node& node) {
  return requantised(node, exact_product(bytes_at(node, 0, 2), bytes_at(node, 3, 5)), -2, -1);
}

Results qlinear_conv(Node& node) {
  const bool is_last = node.flag("channels_last");
  Bytes image = bytes_at(node, 0, 2);
  if (is_last) image.x = channels_first(image.x);
  const Value y = requantised(
      node, exact_convolution(node, image, bytes_at(node, 3, 5), node.optional_input(8)), 1, 1);
  return is_last ? channels_last(y) : y;
}

Results qgemm(Node& node) {
  const auto matrix = [&](int position, const char* transposed) {
    Bytes factor = bytes_at(node, position, position + 2);
    if (factor.x.rank() != 2)
      fail_invalid("input {} has {} axes, and is not a matrix", position, factor.x.rank());
    if (node.flag(transposed)) factor.x = transpose(factor.x);
    return factor;
  };
  const Value sums =
      exact_product(matrix(0, "transA"), matrix(3, "transB"), node.optional_input(6));
  const Value factor = node.attribute("alpha", 1.0F) * one_number(real_at(node, 1)) *
                       lined_up(real_at(node, 4), -1, sums);
  const Value y = cast(sums, ElementType::float32);
  if (!node.has_input(7)) return y * factor;
  return with_zero_point(whole_steps(y * (factor / one_number(real_at(node, 7)))),
                         one_number(node.optional_input(8)), node.input(0).type());
}

Value rescaled_product(const Bytes& a, const Value& a_scale, const Bytes& b, const Value& b_scale,
                       const Value& bias) {
  const Value sums = cast(exact_product(a, b), ElementType::float32);
  const auto along = [&](const Value& values, int axis) {
    return lined_up(cast(values, sums.type()), axis, sums);
  };
  const Value y = sums * (along(a_scale, -2) * along(b_scale, -1));
  return cast(bias ? y + along(bias, -1) : y, b_scale.type());
}

Results matmul_integer_to_float(Node& node) {
  return rescaled_product(bytes_at(node, 0, 4), node.input(2), bytes_at(node, 1, 5), node.input(3),
                          node.optional_input(6));
}

Results dynamic_quantize_matmul(Node& node) {
  const auto [bytes, scale, zero] = quantised_by_range(node.input(0));
  return rescaled_product({bytes, zero}, scale, bytes_at(node, 1, 3), node.input(2),
                          node.optional_input(4));
}

/// The input that is followed by its scale and its zero point.
Value dequantised_input(const Node& node, int position) {
  return dequantised_input(node, position, position + 1, position + 2);
}

template <Function function>
Results qlinear_binary(Node& node) {
  return quantised_result(node,
                          call(function, {dequantised_input(node, 0), dequantised_input(node, 3)}),
                          6, node.input(0).type());
}

template <Value (*layer)(const Node&, const Value&)>
Results qlinear_unary(Node& node) {
  const bool is_last = node.flag("channels_last");
  const Value x = dequantised_input(node, 0);
  const Value y = is_last ? channels_last(layer(node, channels_first(x))) : layer(node, x);
  return quantised_result(node, y, 3, node.input(0).type());
}

Value sigmoid_layer(const Node& /*node*/, const Value& x) { return call(Function::sigmoid, {x}); }
Value leaky_layer(const Node& node, const Value& x) {
  return call(Function::leaky_relu, {x, node.attribute("alpha", 0.01F)});
}
Value global_mean_layer(const Node& /*node*/, const Value& x) {
  return mean(x, axis_range(2, x.rank()));
}

/// Before opset 13, a softmax takes all the axes from `axis` on.
Value softmax_layer(const Node& node, const Value& x) {
  const int axis = node.axis(-1, x.rank());
  if (node.attribute<int64_t>("opset") >= 13) return softmax(x, axis);
  return reshape(softmax(flatten(x, axis, x.rank()), -1), x.shape());
}

Results qlinear_where(Node& node) {
  return quantised_result(
      node, select(node.input(0), dequantised_input(node, 1), dequantised_input(node, 4)), 7,
      node.input(1).type());
}

Results qlinear_concat(Node& node) {
  if (node.input_count() < 5 || node.input_count() % 3 != 2)
    fail_invalid("it needs a scale and a zero point for its result and for each input");
  Values parts;
  for (int position = 2; position < node.input_count(); position += 3)
    parts.push_back(dequantised_input(node, position));
  const int axis = normalise_axis(node.attribute<int64_t>("axis"), parts[0].rank());
  return quantised_result(node, concat(parts, axis), 0, node.input(2).type());
}

}  // namespace

Operators quantised_layer_operators() {
  return {
      {"ConvInteger", 10, conv_integer},
      {"MatMulInteger", 10, matmul_integer},
      {"QLinearConv", 10, qlinear_conv},
      {"QLinearMatMul", 10, qlinear_matmul},
      of_microsoft("DynamicQuantizeMatMul", dynamic_quantize_matmul),
      of_microsoft("MatMulIntegerToFloat", matmul_integer_to_float),
      of_microsoft("QGemm", qgemm),
      of_microsoft("QLinearAdd", qlinear_binary<Function::add>),
      of_microsoft("QLinearAveragePool", qlinear_unary<average_pool_of>),
      of_microsoft("QLinearConcat", qlinear_concat),
      of_microsoft("QLinearConv", qlinear_conv),
      of_microsoft("QLinearGlobalAveragePool", qlinear_unary<global_mean_layer>),
      of_microsoft("QLinearLeakyRelu", qlinear_unary<leaky_layer>),
      of_microsoft("QLinearMul", qlinear_binary<Function::multiply>),
      of_microsoft("QLinearSigmoid", qlinear_unary<sigmoid_layer>),
      of_microsoft("QLinearSoftmax", qlinear_unary<softmax_layer>),
      of_microsoft("QLinearWhere", qlinear_where),
  };
}

}  // namespace tenon::ops
