// ConvTranspose: which part of the full result its attributes keep.
#include "ir/transposed_convolution.hpp"

#include <algorithm>

#include "ops/windows.hpp"

namespace tenon::ops {
namespace {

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

}  // namespace

Results conv_transpose(Node& node) {
  const Value x = node.input(0);
  const Shape image = spatial_sizes(x);
  const std::vector<int64_t> kernel = kernel_of_weights(node, x, node.input(1));
  const std::vector<Window> given = sliding_of(node, image, kernel).windows;
  const std::vector<Crop> crops = crops_of(node, image, given);

  const Value weights = in_groups(node, node.input(1));
  const Size channels = weights.size(0) * weights.size(2);
  Value bias = checked_bias(node.optional_input(2), x, channels);
  if (bias) bias = reshape(bias, {weights.size(0), weights.size(2)});
  return channels_first(convolve_transposed(channels_last(x), weights, bias, given, crops));
}

}  // namespace tenon::ops
