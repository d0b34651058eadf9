// The cases of quantised kernels. Scales are powers of two, so that no byte depends on the order of
// rounding, and so that ties are common.
#include "backends/kernel_cases.hpp"
#include "ir/quantised.hpp"
#include "passes/byte_forms.hpp"
#include "passes/rewrite.hpp"

namespace tenon::testing {
namespace {

using passes::to_bytes;
using passes::to_reals;

Value numbers(Harness& h, ElementType type, const Dims& shape, FunctionRef<double()> draw) {
  std::vector<double> values(element_count(shape));
  std::ranges::generate(values, draw);
  return h.builder().constant(tensor_of_reals(type, shape, values));
}

double whole(Harness& h, int64_t low, int64_t high) {
  return static_cast<double>(h.between(low, high));
}
float power_of_two(Harness& h, int low, int high) {
  return std::ldexp(1.0F, static_cast<int>(h.between(low, high)));
}
passes::ByteScale byte_scale(Harness& h) {
  return {power_of_two(h, -5, -3), static_cast<int>(h.between(0, 255))};
}

/// The exact sums, or those after any form of stages.
Values with_stages(Harness& h, const Value& sums, int64_t depth) {
  // A longer sum may round as it becomes a float.
  if (depth > 250 || h.between(0, 3) == 0) return {sums};
  const Dims filters{sums.size(-1).constant_term()};
  Value v = cast(sums, ElementType::float32) *
            numbers(h, ElementType::float32, filters, [&] { return power_of_two(h, -15, -12); });
  if (h.between(0, 3) == 0) return between_neighbours(h, v + 0.25);
  passes::ByteScale by = byte_scale(h);
  Value bytes = to_bytes(h.between(0, 1) == 0 ? v : relu(v), by);
  if (h.between(0, 1) == 0) {
    v = to_reals(bytes, by) + to_reals(h.byte_input(sums.shape()), byte_scale(h));
    by = byte_scale(h);
    bytes = to_bytes(clip(v, -1, 6), by);
  }
  if (h.between(0, 1) == 0) bytes = to_bytes(absolute(to_reals(bytes, by) - 0.5), byte_scale(h));
  const Value side = h.byte_input(slice(bytes, -1, 0, 1).shape());
  return {concat({side, bytes, side}, -1)};
}

Values byte_convolution(Harness& h, const Image& in, int64_t groups, int64_t filters) {
  Shape shape{groups};
  for (const Window& window : in.windows) shape.emplace_back(window.taps);
  shape.push_back(floor_divide(in.x.size(-1), Size(groups)));
  const int64_t depth = product(shape).constant_term() / groups;
  shape.emplace_back(filters);
  const ElementType type = h.between(0, 1) == 0 ? ElementType::int8 : ElementType::uint8;
  const Value zeros =
      h.between(0, 1) == 0 ? h.builder().constant(h.bytes({groups * filters}, type)) : Value();
  const Value bias =
      numbers(h, ElementType::int32, {groups * filters}, [&] { return whole(h, -9999, 9999); });
  const Value x_zero = h.between(0, 1) == 0 ? h.byte_input({}) : h.builder().constant(h.bytes({}));
  return with_stages(h,
                     convolve_integers(in.x, h.builder().constant(h.bytes(shape, type)), bias,
                                       x_zero, zeros, in.windows, in.outputs),
                     depth);
}

Values byte_product(Harness& h) {
  const int64_t depth = h.between(0, 3) == 0 ? h.between(300, 700) : h.between(1, 40);
  return byte_convolution(h, {h.byte_input({h.between(1, 2), h.symbol(h.between(1, 14)), depth})},
                          1, h.between(1, 150));
}

Values byte_conv(Harness& h) {
  const int64_t groups = h.between(0, 2) == 0 ? h.between(2, 3) : 1;
  const int64_t dimensions = h.between(0, 7) == 0 ? 3 : h.between(1, 2);
  const Image in = image(h, dimensions, groups * h.between(1, 8), {}, true);
  return byte_convolution(h, in, groups, h.between(2, dimensions == 1 ? 70 : 9));
}

Values byte_depthwise(Harness& h) {
  const int64_t channels = h.between(1, 37);
  const auto fixed =
      h.between(0, 2) == 0 ? std::optional(Window{h.between(5, 9), h.between(1, 2)}) : std::nullopt;
  return byte_convolution(h, image(h, h.between(1, 2), channels, fixed, true), channels, 1);
}

Values byte_pool(Harness& h) {
  const Image in = image(h, h.between(1, 2), h.between(1, 70), {}, true);
  const Value reals = to_reals(in.x, byte_scale(h));
  return {pool(Reduction::maximum, in.x, in.windows, in.outputs),
          pool(Reduction::sum, reals, in.windows, in.outputs)};
}

Values byte_maps(Harness& h) {
  const Shape shape{h.between(1, 40), h.between(1, 150)};
  const Value a = to_reals(h.byte_input(shape), byte_scale(h));
  const Value turned = to_reals(transpose(h.byte_input({shape[1], shape[0]})), byte_scale(h));
  const Value row = to_reals(h.byte_input({1, shape[1]}), byte_scale(h));
  const Value special = numbers(h, ElementType::float32, {shape[1].constant_term()}, [&] {
    return std::array<double, 6>{NAN, INFINITY, -INFINITY, 1e30, 0, 0}[h.between(0, 5)];
  });
  return {to_bytes(absolute(a - 1), byte_scale(h)), to_bytes(a * row + turned, byte_scale(h)),
          to_bytes(h.input(shape) * 8 + special, byte_scale(h)),
          transpose(to_bytes(turned + a, byte_scale(h))), a};
}

/// Weights[columns, depth] of any format, with scales by tensor, by column or by block.
Value narrow_weights(Harness& h, const WeightFormat& format, int64_t columns, int64_t depth,
                     int64_t block) {
  if (format.bits == 16)
    return cast(cast(h.weights({columns, depth}, depth), format.type), ElementType::float32);
  const Value codes =
      numbers(h, ElementType::uint8, {ceil_divide(columns * depth * format.bits, 8)}, [&] {
        const auto code = static_cast<unsigned>(h.between(0, 255));
        return format.bits < 8 || std::abs(format.value(code)) <= 255 ? code : 0;
      });
  const Dims counts = block > 0 ? Dims{columns, ceil_divide(depth, block)}
                                : Dims{h.between(0, 1) == 0 ? columns : 1, 1};
  const Value scales = numbers(h, ElementType::float32, counts,
                               [&] { return power_of_two(h, -5 - format.bits, -3 - format.bits); });
  const Operand zeros =
      h.between(0, 1) == 0
          ? Operand(numbers(h, ElementType::float32, counts, [&] { return whole(h, 0, 3); }))
          : 2;
  return dequantise(format, codes, {columns, depth}, scales, zeros,
                    {1, std::max<int64_t>(block, 1)});
}

Values narrow_products(Harness& h) {
  Values outputs;
  for (const WeightFormat& format : weight_formats()) {
    const int64_t depth = h.between(0, 1) == 0 ? 16 * h.between(2, 19) : h.between(33, 200);
    const int64_t columns = h.between(33, 90);
    const Value weights = narrow_weights(h, format, columns, depth, 16 * h.between(0, 2));
    const Value x =
        h.input({h.symbol(h.between(0, 1) == 0 ? h.between(1, 2) : h.between(3, 9)), depth});
    outputs.push_back(with_epilogue(h, matmul(x, transpose(weights), h.weights({columns}))));
  }
  return stepwise(h, outputs);
}

const WeightFormat& any_format(Harness& h) {
  return weight_formats()[h.between(0, std::ssize(weight_formats()) - 1)];
}

Values narrow_conv(Harness& h) {
  const int64_t groups = h.between(1, 2);
  const int64_t channels = h.between(8, 11);
  const int64_t filters = h.between(15, 21);
  const Image in = image(h, 2, groups * channels, Window{3, h.between(1, 2)});
  const Value weights = reshape(narrow_weights(h, any_format(h), groups * filters, 9 * channels, 0),
                                {groups, filters, channels, 3, 3});
  return {with_epilogue(h, convolve(in.x, permute(weights, {0, 3, 4, 2, 1}),
                                    h.weights({groups * filters}), in.windows, in.outputs))};
}

Values narrow_table(Harness& h) {
  return {gather(narrow_weights(h, any_format(h), 50, 4 * h.between(6, 20), 16 * h.between(0, 2)),
                 h.indices({2, h.between(1, 9)}, 50), 0)};
}

/// Each run of x holds whole numbers, of which the largest is 127, so that rounding changes none.
Values rounded_product(Harness& h) {
  const int64_t depth = h.between(33, 300);
  const int64_t columns = h.between(33, 150);
  const Value stored = narrow_weights(h, unsigned_format(4), columns, depth, 16 << h.between(0, 3));
  Dequantise layout = *stored.node().as<Dequantise>();
  layout.allows_rounding = true;
  const Value weights =
      h.builder().add(layout, passes::operands_of(stored), {stored.type(), stored.shape()});
  const Tensor x(ElementType::float32, {h.between(1, 13), depth});
  for (int64_t i = 0; i < x.size(); ++i) {
    const double steps = i % depth % 16 == 0 ? 254 * whole(h, 0, 1) - 127 : whole(h, -127, 127);
    x.values<float>()[i] = static_cast<float>(steps / 128);
  }
  const Value bias = h.between(0, 1) == 0 ? h.weights({columns}) : Value();
  return stepwise(h, between_neighbours(h, with_epilogue(h, matmul(h.input(shape_of(x.shape()), x),
                                                                   transpose(weights), bias))));
}

}  // namespace

std::vector<Case> quantised_cases() {
  return {
      {"byte_product", "integer_conv", byte_product},
      {"byte_conv", "integer_conv", byte_conv},
      {"byte_depthwise", "integer_depthwise", byte_depthwise},
      {"byte_pool", "byte_pool", byte_pool},
      {"byte_maps", "translate", byte_maps},
      {.name = "narrow_products", .kernel = "gemm", .build = narrow_products, .seeds = 6},
      {"narrow_conv", "conv", narrow_conv},
      {"narrow_table", "dequantise", narrow_table},
      {.name = "rounded_product",
       .kernel = "rounded_gemm",
       .build = rounded_product,
       .needs_dot_products = true},
  };
}

}  // namespace tenon::testing
