#include "ops/windows.hpp"

namespace tenon::ops {

Shape spatial_sizes(const Value& x) {
  const Shape shape = x.shape();
  if (shape.size() < 3) {
    fail_invalid("a tensor of shape {} lacks a batch, a channel or a spatial axis",
                 x.facts().describe(shape));
  }
  return {shape.begin() + 2, shape.end()};
}

std::vector<int64_t> per_axis(const Node& node, std::string_view name, size_t count,
                              int64_t least) {
  auto values = node.attribute<std::vector<int64_t>>(name, {});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) fail_invalid("{} has {} values, not {}", name, values.size(), count);
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX)
      fail_invalid("{} holds {}, which is not between {} and {}", name, value, least, INT32_MAX);
  }
  return values;
}

AutoPad auto_pad_of(const Node& node) {
  if (node.attribute("auto_pad", "").empty()) return AutoPad::not_set;
  return node.choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Sliding sliding_of(const Node& node, const Shape& image, const std::vector<int64_t>& kernel) {
  const size_t count = image.size();
  const auto strides = per_axis(node, "strides", count, 1);
  const auto dilations = per_axis(node, "dilations", count, 1);
  const auto pads = per_axis(node, "pads", 2 * count, 0);
  const AutoPad mode = auto_pad_of(node);
  Sliding sliding;
  for (size_t i = 0; i < count; ++i) {
    if (kernel[i] < 1 || kernel[i] > INT32_MAX) fail_invalid("its kernel has {} taps", kernel[i]);
    Window window{kernel[i], strides[i], dilations[i]};
    const Size stride = window.stride;
    Size end = 0;
    Size outputs = ceil_divide(image[i], stride);
    if (mode == AutoPad::same_upper || mode == AutoPad::same_lower) {
      const Size total = maximum((outputs - 1) * stride + extent_of(window) - image[i], 0);
      window.padding = floor_divide(mode == AutoPad::same_upper ? total : total + 1, Size(2));
      end = total - window.padding;
    } else {
      if (mode == AutoPad::not_set) {
        window.padding = pads[i];
        end = pads[count + i];
      }
      const Size room = image[i] + window.padding + end - extent_of(window);
      // With ceil_mode a last, partial window counts, unless it would start past the image.
      outputs = mode == AutoPad::not_set && node.flag("ceil_mode")
                    ? minimum(ceil_divide(room, stride) + 1,
                              ceil_divide(image[i] + window.padding, stride))
                    : floor_divide(room, stride) + 1;
    }
    sliding.windows.push_back(window);
    sliding.end_padding.push_back(end);
    sliding.outputs.push_back(outputs);
  }
  return sliding;
}

std::vector<int64_t> kernel_of_weights(const Node& node, const Value& x, const Value& weights) {
  Facts& facts = node.facts();
  if (weights.rank() != x.rank() || (is_float(x.type()) && weights.type() != x.type())) {
    fail_invalid("the weights {}{} do not suit the input {}{}", weights.type(),
                 facts.describe(weights.shape()), x.type(), facts.describe(x.shape()));
  }
  std::vector<int64_t> kernel;
  for (const Size& size : spatial_sizes(weights)) kernel.push_back(facts.specialise(size));
  const auto declared = node.attribute<std::vector<int64_t>>("kernel_shape", {});
  if (!declared.empty() && declared != kernel) {
    fail_invalid("kernel_shape is [{}], but the weights have [{}]", joined(declared),
                 joined(kernel));
  }
  return kernel;
}

Value in_groups(const Node& node, const Value& weights) {
  const int64_t groups = node.attribute("group", 1);
  const int64_t count = node.facts().specialise(weights.size(0));
  if (groups < 1 || count % groups != 0) {
    fail_invalid("weights of shape {} cannot be split into {} groups",
                 node.facts().describe(weights.shape()), groups);
  }
  return unflatten(weights, 0, {groups, count / groups});
}

Value tap_positions(Builder& builder, const Window& window, const Size& outputs) {
  return unsqueeze(builder.iota(outputs) * builder.size(window.stride), 1) +
         (builder.iota(window.taps) * builder.size(window.dilation) - builder.size(window.padding));
}

}  // namespace tenon::ops
