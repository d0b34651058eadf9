// The attributes that convolutions and pools share: kernel_shape, strides, dilations and padding.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// The sizes of x[n, channels, spatial...] after the first two. Throws if there are none.
Shape spatial_sizes(const Value& x);
inline Value channels_last(const Value& x) { return move_axis(x, 1, -1); }
inline Value channels_first(const Value& x) { return move_axis(x, -1, 1); }

/// An attribute of `count` integers, none below `least`, which is also the default.
std::vector<int64_t> per_axis(const Node& node, std::string_view name, size_t count, int64_t least);

enum class AutoPad { not_set, valid, same_upper, same_lower };
AutoPad auto_pad_of(const Node& node);

/// How many positions a window spans.
inline int64_t extent_of(const Window& window) { return (window.taps - 1) * window.dilation + 1; }

struct Sliding {
  std::vector<Window> windows;
  Shape end_padding;
  Shape outputs;
};

/// The node's windows of the size `kernel`, over an image of the size `image`.
Sliding sliding_of(const Node& node, const Shape& image, const std::vector<int64_t>& kernel);

/// The spatial sizes of a convolution's weights, which are checked against x.
std::vector<int64_t> kernel_of_weights(const Node& node, const Value& x, const Value& weights);
/// Splits the first axis into [groups, the rest].
Value in_groups(const Node& node, const Value& weights);

/// positions[output, tap] along one axis. Those in the padding are outside the image.
Value tap_positions(Builder& builder, const Window& window, const Size& outputs);

/// A convolution's bias, which may be empty, as a vector of x's type.
Value checked_bias(const Value& bias, const Value& x, const Size& filters);

Results conv_transpose(Node& node);

/// Weights[filters, channels / groups, taps...] in the layout of the IR's Conv.
Value taps_first(const Node& node, const Value& weights);

/// ONNX's AveragePool of x.
Value average_pool_of(const Node& node, const Value& x);

/// ONNX's Conv, for x[n, channels, spatial...] and weights[filters, channels / groups, taps...].
Value convolve_as(const Node& node, const Value& x, const Value& weights, const Value& bias);

}  // namespace tenon::ops
