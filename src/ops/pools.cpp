// Pools over sliding windows, and over whole images.
#include "ops/table.hpp"
#include "ops/windows.hpp"

namespace tenon::ops {
namespace {

std::vector<int64_t> kernel_of(const Node& node, size_t count) {
  if (node.attribute<std::vector<int64_t>>("kernel_shape").empty())
    fail_invalid("kernel_shape is empty");
  return per_axis(node, "kernel_shape", count, 1);
}

Sliding pool_sliding(const Node& node, const Value& x) {
  const Shape image = spatial_sizes(x);
  return sliding_of(node, image, kernel_of(node, image.size()));
}

Value pooled(Reduction kind, const Value& x, const Sliding& sliding) {
  return channels_first(pool(kind, channels_last(x), sliding.windows, sliding.outputs));
}

Value numbered(Builder& builder, const Shape& shape) {
  return reshape(builder.iota(product(shape)), shape);
}

/// The position in all of x of each window's first maximum.
Value maximum_positions(const Node& node, const Value& maxima, const Sliding& sliding) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int count = x.rank() - 2;
  const Value last = builder.size(product(x.shape()) - 1);
  const auto taps_of = [&](const Value& image, Operand fill) {
    const Value windows =
        sliding_windows(channels_last(image), sliding.windows, sliding.outputs, fill);
    return flatten(channels_first(windows), 2 + count, 2 + 2 * count);
  };
  const Value values = taps_of(x, 0);
  const Value is_maximum =
      logical_or(equal(values, unsqueeze(maxima, -1)), logical_not(equal(values, values)));
  const Value candidates = select(is_maximum, taps_of(numbered(builder, x.shape()), last), last);
  const Value positions = squeeze(reduce(Reduction::minimum, candidates, {-1}), -1);
  if (!node.flag("storage_order")) return positions;

  Shape reversed = x.shape();
  Axes order = axis_range(0, x.rank());
  std::reverse(reversed.begin() + 2, reversed.end());
  std::reverse(order.begin() + 2, order.end());
  return gather(flatten(permute(numbered(builder, reversed), order), 0, x.rank()), positions, 0);
}

Results max_pool(Node& node) {
  const Sliding sliding = pool_sliding(node, node.input(0));
  const Value y = pooled(Reduction::maximum, node.input(0), sliding);
  if (!node.has_output(1)) return y;
  return Values{y, maximum_positions(node, y, sliding)};
}

Results average_pool(Node& node) { return average_pool_of(node, node.input(0)); }

/// (the total of |x|^p)^(1/p)
template <class Total>
Value p_norm(const Node& node, Total total) {
  const Value x = node.input(0);
  const auto p = static_cast<double>(node.attribute("p", 2));
  if (p <= 0) fail_invalid("p is {}, and must be positive", p);
  if (p == 1) return total(absolute(x));
  if (p == 2) return square_root(total(x * x));
  return call(Function::power, {total(call(Function::power, {absolute(x), p})), 1 / p});
}

Results lp_pool(Node& node) {
  return p_norm(node, [&](const Value& x) {
    return pooled(Reduction::sum, x, pool_sliding(node, node.input(0)));
  });
}

Axes spatial_axes(const Node& node) { return axis_range(2, node.input(0).rank()); }

Results global_average_pool(Node& node) { return mean(node.input(0), spatial_axes(node)); }

Results global_max_pool(Node& node) {
  return reduce(Reduction::maximum, node.input(0), spatial_axes(node));
}

Results global_lp_pool(Node& node) {
  return p_norm(node,
                [&](const Value& x) { return reduce(Reduction::sum, x, spatial_axes(node)); });
}

Results max_unpool(Node& node) {
  const Value x = node.input(0);
  const Sliding sliding = pool_sliding(node, node.input(0));
  Shape shape = x.shape();
  for (int i = 0; i < x.rank() - 2; ++i) {
    const Window& window = sliding.windows[i];
    shape[2 + i] =
        (x.size(2 + i) - 1) * window.stride + window.taps - window.padding - sliding.end_padding[i];
  }
  if (node.has_input(2)) shape = node.sizes(2);
  if (std::ssize(shape) != x.rank())
    fail_invalid("output_shape has {} values, not {}", shape.size(), x.rank());
  const Value zeros =
      flatten(broadcast_to(node.builder().literal(0, x.type()), shape), 0, x.rank());
  const Value positions = flatten(with_shape(node.input(1), x.shape()), 0, x.rank());
  return reshape(scatter(zeros, positions, flatten(x, 0, x.rank()), 0), shape);
}

}  // namespace

Value average_pool_of(const Node& node, const Value& x) {
  Builder& builder = node.builder();
  const Sliding sliding = pool_sliding(node, x);
  const bool counts_padding = node.flag("count_include_pad");
  Value count = builder.literal(1, x.type());
  for (int i = 0; i < x.rank() - 2; ++i) {
    const Window& window = sliding.windows[i];
    const Size& end = sliding.end_padding[i];
    if (!node.flag("ceil_mode") && (counts_padding || (window.padding == 0 && end == 0))) {
      count = count * static_cast<double>(window.taps);
      continue;
    }
    const Value at = tap_positions(builder, window, sliding.outputs[i]);
    const Value counted =
        logical_and(at >= builder.size(counts_padding ? -window.padding : 0),
                    at < builder.size(x.size(2 + i) + (counts_padding ? end : 0)));
    count =
        count * along_axis(reduce(Reduction::sum, cast(counted, x.type()), {1}), 2 + i, x.rank());
  }
  return pooled(Reduction::sum, x, sliding) / maximum(count, 1);
}

Operators pool_operators() {
  return {
      {"AveragePool", 1, average_pool},
      {"GlobalAveragePool", 1, global_average_pool},
      {"GlobalLpPool", 1, global_lp_pool},
      {"GlobalMaxPool", 1, global_max_pool},
      {"LpPool", 1, lp_pool},
      {"MaxPool", 1, max_pool},
      {"MaxUnpool", 9, max_unpool},
  };
}

}  // namespace tenon::ops
