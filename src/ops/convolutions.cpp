// Convolutions. Each is lowered channels-last, between two permutations that a pass cancels.
#include "ops/table.hpp"
#include "ops/windows.hpp"

namespace tenon::ops {
namespace {

Value checked_bias(const Value& bias, const Value& x, const Size& filters) {
  if (bias && bias.type() != x.type()) fail_invalid("it mixes {} with {}", x.type(), bias.type());
  return bias ? with_shape(bias, {filters}) : bias;
}

Results conv(Node& node) {
  return convolve_as(node, node.input(0), node.input(1), node.optional_input(2));
}

/// The part of a transposed convolution's full result that is kept, along one axis.
struct Crop {
  int64_t start;
  Size length;
};

std::vector<Crop> crops_of(const Node& node, const Shape& image,
                           const std::vector<Window>& windows) {
  const size_t count = image.size();
  const auto pads = per_axis(node, "pads", 2 * count, 0);
  const auto extra = per_axis(node, "output_padding", count, 0);
  auto wanted = node.attribute<std::vector<int64_t>>("output_shape", {});
  if (wanted.size() == count + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != count)
    fail_invalid("output_shape has {} values, not {}", wanted.size(), count);
  const AutoPad mode = auto_pad_of(node);
  std::vector<Crop> crops;
  for (size_t i = 0; i < count; ++i) {
    const Size full = (image[i] - 1) * windows[i].stride + extent_of(windows[i]) + extra[i];
    if (wanted.empty() && mode == AutoPad::not_set) {
      crops.push_back({pads[i], full - pads[i] - pads[count + i]});
    } else if (wanted.empty() && mode == AutoPad::valid) {
      crops.push_back({0, full});
    } else {
      const Size length = wanted.empty() ? image[i] * windows[i].stride : wanted[i];
      const int64_t total = std::max<int64_t>(node.facts().specialise(full - length), 0);
      crops.push_back({mode == AutoPad::same_upper ? total / 2 : total - total / 2, length});
    }
  }
  return crops;
}

// With stride s, y[q s + r] = the sum over j of x[q - j] w[j s + r]. So each phase r is an ordinary
// convolution, and all of them together are one with s times the filters.
Results conv_transpose(Node& node) {
  const Value x = node.input(0);
  const Shape image = spatial_sizes(x);
  const int count = static_cast<int>(image.size());
  const std::vector<int64_t> kernel = kernel_of_weights(node, x, node.input(1));
  const std::vector<Window> given = sliding_of(node, image, kernel).windows;
  const std::vector<Crop> crops = crops_of(node, image, given);

  // Becomes [groups, taps..., channels / groups, phases..., filters / groups].
  Value weights = move_axis(in_groups(node, node.input(1)), 2, -1);
  weights = move_axis(weights, 1, -2);
  const Size groups = weights.size(0);
  const Size filters = weights.size(-1);
  std::vector<Window> windows;
  Shape blocks;
  Shape phases{groups};
  Shape skipped;
  for (int i = 0; i < count; ++i) {
    const int axis = 1 + i;
    const int64_t stride = given[i].stride;
    Window window{.taps = given[i].taps, .dilation = given[i].dilation};
    if (stride > 1) {
      const Value spread = pad(unsqueeze(weights, axis + 1), axis + 1, 0, window.dilation - 1, 0);
      weights = flatten(spread, axis, axis + 2);
      window = {.taps = ceil_divide(extent_of(given[i]), stride)};
      weights = pad(weights, axis, 0, Size(window.taps * stride) - weights.size(axis), 0);
    }
    weights =
        reverse(move_axis(unflatten(weights, axis, {window.taps, stride}), axis + 1, -2), axis);
    const int64_t first = std::min(crops[i].start / stride, extent_of(window) - 1);
    window.padding = extent_of(window) - 1 - first;
    windows.push_back(window);
    skipped.emplace_back(crops[i].start - first * stride);
    blocks.push_back(ceil_divide(skipped[i] + crops[i].length, Size(stride)));
    phases.emplace_back(stride);
  }
  phases.push_back(filters);

  Value bias = checked_bias(node.optional_input(2), x, groups * filters);
  if (bias) {
    Shape shape(phases.size(), 1);
    shape.front() = groups;
    shape.back() = filters;
    bias = flatten(broadcast_to(reshape(bias, shape), phases), 0, count + 2);
  }
  Value y = convolve(channels_last(x), flatten(weights, count + 2, weights.rank()), bias, windows,
                     blocks);

  // [n, blocks..., groups, phases..., filters] to [n, block, phase, block, phase, ..., channels].
  Axes order{0};
  Shape shape{x.size(0)};
  for (int i = 0; i < count; ++i) {
    order.insert(order.end(), {1 + i, count + 2 + i});
    shape.push_back(blocks[i] * given[i].stride);
  }
  order.insert(order.end(), {count + 1, 2 * count + 2});
  shape.push_back(groups * filters);
  y = reshape(permute(unflatten(y, -1, phases), order), shape);
  for (int i = 0; i < count; ++i) y = slice(y, 1 + i, skipped[i], crops[i].length);
  return channels_first(y);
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

  // One axis at a time, from [n, channels, done..., taps..., outputs...]. Padding goes to a spare
  // last position.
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

Value convolve_as(const Node& node, const Value& x, const Value& weights, const Value& bias) {
  const Shape image = spatial_sizes(x);
  const Sliding sliding = sliding_of(node, image, kernel_of_weights(node, x, weights));
  const Value taps_first = move_axis(move_axis(in_groups(node, weights), 2, -1), 1, -1);
  return channels_first(convolve(channels_last(x), taps_first,
                                 checked_bias(bias, x, weights.size(0)), sliding.windows,
                                 sliding.outputs));
}

Operators convolution_operators() {
  return {
      {"Col2Im", 18, col2im},
      {"Conv", 1, conv},
      {"ConvTranspose", 1, conv_transpose},
  };
}

}  // namespace tenon::ops
