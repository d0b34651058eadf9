// The normalisations.
#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

float epsilon_of(Node& node) { return node.attribute("epsilon", 1e-5F); }

/// An input with one value a channel, shaped to broadcast over x[n, channels, ...].
Value per_channel(Node& node, int position, const Value& x) {
  const Value vector = cast(node.input(position), x.type());
  if (x.rank() == 1) return vector;
  return along_axis(with_shape(flatten(vector, 0, vector.rank()), {x.size(1)}), 1, x.rank());
}

Axes all_but_channels(const Value& x) {
  Axes axes = axis_range(0, x.rank());
  std::erase(axes, 1);
  return axes;
}

/// Input 0, in a type that holds the other inputs too.
Value in_common_type(const Node& node) {
  ElementType type = node.input(0).type();
  for (const Value& input : node.inputs()) type = common_type(type, input.type());
  return cast(node.input(0), type);
}

Results batch_normalization(Node& node) {
  const Value x = in_common_type(node);
  // Opset 7 can keep statistics for each element of a sample.
  const bool is_spatial = node.flag("spatial", true) || node.input(1).rank() == 1;
  const auto parameter = [&](int position) {
    return is_spatial ? per_channel(node, position, x) : cast(node.input(position), x.type());
  };
  const auto normalised = [&](const Value& centre, const Value& variance) {
    const Value spread = square_root(variance + epsilon_of(node));
    // With an epsilon of 0, (x - centre) / spread can be exact, and multiplying by scale / spread
    // would round it.
    const Value scaled = epsilon_of(node) == 0 ? (x - centre) / spread * parameter(1)
                                               : (x - centre) * (parameter(1) / spread);
    return cast(scaled + parameter(2), node.input(0).type());
  };
  if (!node.flag("training_mode")) {
    if (node.has_output(1)) fail_unsupported("training before opset 14 is unsupported");
    return normalised(parameter(3), parameter(4));
  }
  const Value centre = mean(x, all_but_channels(x));
  const Value variance = mean((x - centre) * (x - centre), all_but_channels(x));
  const float momentum = node.attribute("momentum", 0.9F);
  const auto running = [&](int position, const Value& current) {
    const Value before = node.input(position);
    const Value kept = cast(before, x.type()) * momentum;
    return cast(kept + reshape(current, before.shape()) * (1.0 - momentum), before.type());
  };
  return Values{normalised(centre, variance), running(3, centre), running(4, variance)};
}

/// Normalises each sample's channels in `groups` parts, with no scale or bias.
Value normalise_groups(Node& node, const Value& x, const Size& groups) {
  const Value grouped = unflatten(x, 1, {groups, floor_divide(x.size(1), groups)});
  const Value rows = flatten(grouped, 2, grouped.rank());
  return reshape(layer_norm(rows, {}, {}, epsilon_of(node)), x.shape());
}

Results instance_normalization(Node& node) {
  const Value x = node.input(0);
  const Axes spatial = axis_range(2, x.rank());
  const Value centred = x - mean(x, spatial);
  const Value spread = square_root(mean(centred * centred, spatial) + epsilon_of(node));
  return centred * (per_channel(node, 1, x) / spread) + per_channel(node, 2, x);
}

Results group_normalization(Node& node) {
  const Value x = node.input(0);
  const Size groups = node.attribute<int64_t>("num_groups");
  const Value normalised = normalise_groups(node, x, groups);
  if (node.opset() >= 21) return normalised * per_channel(node, 1, x) + per_channel(node, 2, x);
  // Opset 18 has a scale and a bias for each group.
  const Value grouped = unflatten(normalised, 1, {groups, floor_divide(x.size(1), groups)});
  return reshape(grouped * per_channel(node, 1, grouped) + per_channel(node, 2, grouped),
                 x.shape());
}

/// Normalises over the axes from `axis` on, then scales and shifts.
Value normalise_tail(Node& node, const Value& x, int axis, bool centred) {
  const Shape shape = x.shape();
  const Shape tail(shape.begin() + axis, shape.end());
  const Value rows = flatten(x, axis, x.rank());
  const Value scale = cast(node.input(1), x.type());
  const Value bias = node.optional_input(2);
  const auto fits_tail = [&](const Value& v) { return !v || v.rank() <= std::ssize(tail); };
  if (fits_tail(scale) && fits_tail(bias)) {
    const auto row = [&](const Value& v) {
      return v ? reshape(broadcast_to(v, tail), {rows.size(-1)}) : v;
    };
    return reshape(layer_norm(rows, row(scale), row(bias), epsilon_of(node), centred), shape);
  }
  const Value scaled = reshape(layer_norm(rows, {}, {}, epsilon_of(node), centred), shape) * scale;
  return bias ? scaled + bias : scaled;
}

Results layer_normalization(Node& node) {
  const Value x = node.input(0);
  const int axis = node.axis(-1, x.rank());
  const Value y = normalise_tail(node, x, axis, true);
  if (node.output_count() == 1) return y;
  const ElementType stash = node.element_type("stash_type", ElementType::float32);
  const Axes axes = axis_range(axis, x.rank());
  const Value centre = mean(widened(x), axes);
  const Value centred = widened(x) - centre;
  const Value variance = mean(centred * centred, axes);
  return Values{y, cast(centre, stash), cast(1 / square_root(variance + epsilon_of(node)), stash)};
}

Results rms_normalization(Node& node) {
  const Value x = in_common_type(node);
  return cast(normalise_tail(node, x, node.axis(-1, x.rank()), false), node.input(1).type());
}

Results simplified_layer_normalization(Node& node) {
  const Results y = rms_normalization(node);
  if (!node.has_output(1)) return y;
  const Value x = widened(node.input(0));
  const Value power = mean(x * x, axis_range(node.axis(-1, x.rank()), x.rank()));
  return Values{std::get<Values>(y)[0],
                cast(1 / square_root(power + epsilon_of(node)),
                     node.element_type("stash_type", ElementType::float32))};
}

/// The norm of input + skip + bias. Only the centred one has a shift, which comes before the bias.
template <bool centred>
Results skip_normalization(Node& node) {
  Value sum = node.input(0) + broadcast_operand(node.input(1), node.input(0).shape());
  if (const Value bias = node.optional_input(centred ? 4 : 3))
    sum = sum + broadcast_operand(bias, sum.shape());
  const float epsilon = node.attribute("epsilon", 1e-12F);
  Values results{
      layer_norm(sum, node.input(2), centred ? node.optional_input(3) : Value(), epsilon, centred),
      sum, sum, sum};
  if (node.has_output(1) || node.has_output(2)) {
    const Value x = cast(sum, ElementType::float32);
    results[1] =
        mean(centred ? x : broadcast_to(node.builder().literal(0, x.type()), x.shape()), {-1});
    results[2] = 1 / square_root(mean((x - results[1]) * (x - results[1]), {-1}) + epsilon);
  }
  return results;
}

/// The output of ONNX Runtime's GroupNorm, for an x with its channels where the node says.
Value group_norm_of(Node& node, const Value& given) {
  const bool is_last = node.flag("channels_last", true);
  const Value x = widened(is_last ? move_axis(given, -1, 1) : given);
  const int64_t groups = node.attribute<int64_t>("groups");
  if (groups < 1) fail_invalid("groups is {}", groups);
  Value y = normalise_groups(node, x, groups) * per_channel(node, 1, x) + per_channel(node, 2, x);
  if (node.flag("activation")) y = call(Function::silu, {y});
  return cast(is_last ? move_axis(y, 1, -1) : y, given.type());
}

Results group_norm(Node& node) { return group_norm_of(node, node.input(0)); }

Results skip_group_norm(Node& node) {
  if (!node.flag("channels_last", true)) fail_unsupported("channels first are unsupported");
  const Value x = node.input(0);
  Value skip = node.input(3);
  while (skip.rank() < x.rank()) skip = unsqueeze(skip, 1);
  Value sum = x + broadcast_operand(skip, x.shape());
  if (node.has_input(4)) sum = sum + broadcast_operand(node.input(4), x.shape());
  return Values{group_norm_of(node, sum), sum};
}

Results embed_layer_normalization(Node& node) {
  const Value words = node.input(0);
  if (words.rank() != 2) fail_invalid("its input_ids have {} axes, not 2", words.rank());
  const Value positions = node.has_input(8) ? node.input(8) : node.builder().iota(words.size(1));
  Value sum = gather(node.input(2), words, 0) + gather(node.input(3), positions, 0);
  if (node.has_input(1)) sum = sum + gather(node.input(4), node.input(1), 0);
  const Value counted =
      node.has_input(7)
          ? cast(equal(node.input(7), 1), ElementType::int32)
          : broadcast_to(node.builder().literal(0, ElementType::int32), words.shape());
  return Values{layer_norm(sum, node.input(5), node.input(6), node.attribute("epsilon", 1e-12F)),
                squeeze(reduce(Reduction::sum, counted, {1}), 1), sum};
}

Results lp_normalization(Node& node) {
  const Value x = node.input(0);
  const Axes axes{node.axis(-1, x.rank())};
  const int64_t p = node.attribute("p", 2);
  if (p != 1 && p != 2) fail_invalid("p is {}, not 1 or 2", p);
  const Value norm = p == 1 ? reduce(Reduction::sum, absolute(x), axes)
                            : square_root(reduce(Reduction::sum, x * x, axes));
  return select(equal(norm, 0), 0, x / norm);
}

Results mean_variance_normalization(Node& node) {
  const Value x = node.input(0);
  Axes axes = normalise_axes(node.attribute<std::vector<int64_t>>("axes", {0, 2, 3}), x.rank());
  // Before opset 9 it has other attributes.
  if (axes.empty() || node.flag("across_channels")) axes = axis_range(0, x.rank());
  const Value centred = x - mean(x, axes);
  if (!node.flag("normalize_variance", true)) return centred;
  return centred / (square_root(mean(centred * centred, axes)) + node.attribute("epsilon", 1e-9F));
}

Results local_response_normalization(Node& node) {
  const Value x = node.input(0);
  const auto size = node.attribute<int64_t>("size");
  if (size <= 0) fail_invalid("size is {}, and must be positive", size);
  // The channels are pooled as the one spatial axis of [n, channels, everything else].
  const Value squares = flatten(x * x, 2, x.rank());
  const int64_t taps = std::min(size, 2 * node.facts().specialise(x.size(1)) + 1);
  const Value sums =
      pool(Reduction::sum, squares, {{.taps = taps, .padding = (taps - 1) / 2}}, {x.size(1)});
  const double alpha = node.attribute("alpha", 1e-4F) / static_cast<double>(size);
  const Value base = node.attribute("bias", 1.0F) + alpha * reshape(sums, x.shape());
  const float beta = node.attribute("beta", 0.75F);
  if (beta != 0.75F) return x / call(Function::power, {base, beta});
  return x / (square_root(base) * square_root(square_root(base)));
}

}  // namespace

Operators normalisation_operators() {
  return {
      {"BatchNormalization", 1, batch_normalization},
      {"GroupNormalization", 18, group_normalization},
      {"InstanceNormalization", 1, instance_normalization},
      {"LRN", 1, local_response_normalization},
      {"LayerNormalization", 17, layer_normalization},
      {"LpNormalization", 1, lp_normalization},
      {"MeanVarianceNormalization", 9, mean_variance_normalization},
      {"RMSNormalization", 23, rms_normalization},
      {"SimplifiedLayerNormalization", 1, simplified_layer_normalization,
       "Its domain is the standard one"},
      of_microsoft("EmbedLayerNormalization", embed_layer_normalization),
      of_microsoft("GroupNorm", group_norm),
      of_microsoft("SkipGroupNorm", skip_group_norm, "Channels last only"),
      of_microsoft("SkipLayerNormalization", skip_normalization<true>),
      of_microsoft("SkipSimplifiedLayerNormalization", skip_normalization<false>),
  };
}

}  // namespace tenon::ops
