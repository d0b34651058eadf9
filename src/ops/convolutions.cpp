// Convolutions. Each is lowered channels-last, between two permutations that a pass cancels.
#include "ops/activations.hpp"
#include "ops/table.hpp"
#include "ops/windows.hpp"

namespace tenon::ops {
namespace {

Results conv(Node& node) {
  return convolve_as(node, node.input(0), node.input(1), node.optional_input(2));
}

Results fused_conv(Node& node) {
  Value y = convolve_as(node, node.input(0), node.input(1), node.optional_input(2));
  if (node.has_input(3)) y = y + with_shape(node.input(3), y.shape());
  return fused_activation(node, y, node.attribute<std::vector<float>>("activation_params", {}));
}

Results nhwc_conv(Node& node) {
  return channels_last(convolve_as(node, channels_first(node.input(0)),
                                   channels_first(node.input(1)), node.optional_input(2)));
}

Results causal_conv_with_state(Node& node) {
  const Value x = node.input(0);
  const Value weights = node.input(1);
  const int64_t dilation = node.attribute("dilation", 1);
  if (x.rank() != 3 || weights.rank() != 3 || dilation < 1 ||
      !node.facts().require(less(0, weights.size(2))))
    fail_invalid("it needs an input and weights of 3 axes, a tap or more, and a positive dilation");
  const int64_t taps = node.facts().specialise(weights.size(2));
  const Size history = Size(taps - 1) * dilation;
  const Value all = node.has_input(3)
                        ? concat({with_shape(node.input(3), {x.size(0), x.size(1), history}), x}, 2)
                        : pad(x, 2, history, 0, 0);
  // Each channel is a group, with one filter.
  const Value filters = reshape(with_shape(weights, {x.size(1), 1, taps}), {x.size(1), taps, 1, 1});
  Value y = channels_first(convolve(channels_last(all), filters,
                                    checked_bias(node.optional_input(2), x, x.size(1)),
                                    {{.taps = taps, .dilation = dilation}}, {x.size(2)}));
  if (node.choice<int>("activation", {"none", "silu", "swish"}) != 0) y = call(Function::silu, {y});
  return Values{y, slice(all, 2, x.size(2), history)};
}

/// Adds each column's block into the image: the inverse of taking sliding windows.
Results col2im(Node& node) {
  const Value columns = node.input(0);
  const Shape image = node.sizes(1);
  const std::vector<int64_t> block = node.integers(2);
  const int count = static_cast<int>(image.size());
  if (columns.rank() != 3 || block.size() != image.size())
    fail_invalid("it needs an input of 3 axes, and an image and a block of one rank");
  const Sliding sliding = sliding_of(node, image, block);
  const Size taps = product(Shape(block.begin(), block.end()));
  Shape shape{columns.size(0), floor_divide(columns.size(1), taps)};
  shape.insert(shape.end(), block.begin(), block.end());
  shape.insert(shape.end(), sliding.outputs.begin(), sliding.outputs.end());

  // One axis at a time, from [n, channels, done..., taps..., outputs...]. Taps in the padding are
  // added to an extra last position, which is then sliced off.
  Builder& builder = node.builder();
  Value y = reshape(columns, shape);
  for (int i = 0; i < count; ++i) {
    const int axis = 2 + i;
    y = flatten(move_axis(y, 2 + count, axis), axis, axis + 2);
    const Value at = flatten(tap_positions(builder, sliding.windows[i], sliding.outputs[i]), 0, 2);
    const Value spare = builder.size(image[i]);
    const Value targets = along_axis(select(at < 0, spare, minimum(at, spare)), axis, y.rank());
    Shape grown = y.shape();
    grown[axis] = image[i] + 1;
    y = scatter(broadcast_to(builder.literal(0, y.type()), grown), broadcast_to(targets, y.shape()),
                y, axis, Reduction::sum);
    y = slice(y, axis, 0, image[i]);
  }
  return y;
}

}  // namespace

Value checked_bias(const Value& bias, const Value& x, const Size& filters) {
  if (bias && bias.type() != x.type()) fail_invalid("it mixes {} with {}", x.type(), bias.type());
  return bias ? with_shape(bias, {filters}) : bias;
}

Value taps_first(const Node& node, const Value& weights) {
  return move_axis(move_axis(in_groups(node, weights), 2, -1), 1, -1);
}

Value convolve_as(const Node& node, const Value& x, const Value& weights, const Value& bias) {
  const Shape image = spatial_sizes(x);
  const Sliding sliding = sliding_of(node, image, kernel_of_weights(node, x, weights));
  return channels_first(convolve(channels_last(x), taps_first(node, weights),
                                 checked_bias(bias, x, weights.size(0)), sliding.windows,
                                 sliding.outputs));
}

Operators convolution_operators() {
  return {
      {"CausalConvWithState", 27, causal_conv_with_state},
      {"Col2Im", 18, col2im},
      {"Conv", 1, conv},
      {"ConvTranspose", 1, conv_transpose},
      of_microsoft("FusedConv", fused_conv),
      of_microsoft("NhwcConv", nhwc_conv),
  };
}

}  // namespace tenon::ops
