// Operators that read an image at coordinates that are themselves data.
#include "ops/interpolation.hpp"
#include "ops/table.hpp"
#include "ops/windows.hpp"

namespace tenon::ops {
namespace {

enum class SamplingMode { linear, nearest, cubic };
enum class Outside { zeros, border, reflection };

/// The pixels that make each point along one axis, as floats of the shape [images, points, taps].
struct Taps {
  Value positions;
  Value weights;
};

Taps taps_around(const Value& coordinates, SamplingMode mode) {
  const Value at = unsqueeze(coordinates, -1);
  if (mode == SamplingMode::nearest) {
    const Value positions = call(Function::round_even, {at});
    return {positions, linear_weight(positions - positions)};
  }
  const int reach = mode == SamplingMode::cubic ? 2 : 1;
  const Value positions =
      round_down(at) + (at.builder().iota(int64_t{2} * reach, at.type()) - (reach - 1));
  const Value distance = positions - at;
  return {positions,
          mode == SamplingMode::cubic ? cubic_weight(distance, -0.75) : linear_weight(distance)};
}

/// From x[images, channels, spatial...], which is zero outside, to [images, points, channels].
/// An image of integers takes only one tap for each point.
Value sample(const Value& x, const std::vector<Taps>& axes) {
  Builder& builder = x.builder();
  Value rows = along_axis(builder.iota(x.size(0)), 0, 3);
  const ElementType real = axes[0].weights.type();
  Value weights = with_rank(builder.literal(1, real), 3);
  for (int axis = 2; const auto& [positions, own] : axes) {
    const Value size = builder.size(x.size(axis), real);
    const Value is_inside = logical_and(positions >= 0, positions < size);
    const Value pixels = cast(select(is_inside, positions, 0), ElementType::int64);
    // Every tap so far combines with every tap of this axis. A NaN coordinate keeps its NaN weight.
    rows = flatten(unsqueeze(rows, 3) * builder.size(x.size(axis)) + unsqueeze(pixels, 2), 2, 4);
    weights = flatten(unsqueeze(weights, 3) * unsqueeze(own * cast(is_inside, real), 2), 2, 4);
    ++axis;
  }
  weights = unsqueeze(weights, 3);
  const Value values = gather(flatten(channels_last(x), 0, x.rank() - 1), rows, 0);
  if (!is_float(x.type())) return squeeze(select(weights > 0, values, 0), 2);
  return squeeze(reduce(Reduction::sum, select(equal(weights, 0), 0, values * weights), {2}), 2);
}

/// Folds a coordinate into [low, low + span], as between two mirrors.
Value reflected(const Value& at, double low, const Value& span) {
  const Value phase = call(Function::modulo, {absolute(at - low), maximum(2 * span, 1)});
  return select(span > 0, minimum(phase, 2 * span - phase) + low, 0);
}

Results grid_sample(Node& node) {
  const Value x = node.input(0);
  const ElementType type = working_type(common_type(x.type(), node.input(1).type()));
  const int count = static_cast<int>(spatial_sizes(x).size());
  Shape shape = node.input(1).shape();
  if (std::ssize(shape) != x.rank())
    fail_invalid("its grid has {} axes, not {}", shape.size(), x.rank());
  shape.front() = x.size(0);
  shape.back() = count;
  const Value grid = flatten(cast(with_shape(node.input(1), shape), type), 1, 1 + count);
  const auto mode = node.opset() < 20
                        ? node.choice<SamplingMode>("mode", {"bilinear", "nearest", "bicubic"})
                        : node.choice<SamplingMode>("mode", {"linear", "nearest", "cubic"});
  const auto outside = node.choice<Outside>("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = node.flag("align_corners");

  std::vector<Taps> axes;
  for (int i = 0; i < count; ++i) {
    // -1 and 1 are the centres of the outermost pixels, or their outer edges.
    const Value size = node.builder().size(x.size(2 + i), type);
    const Value span = aligns ? size - 1 : size;
    const double low = aligns ? 0 : -0.5;
    const auto brought_inside = [&](const Value& at) {
      if (outside == Outside::zeros) return at;
      return clip(outside == Outside::border ? at : reflected(at, low, span), 0, size - 1);
    };
    const Value at = (element(grid, 2, count - 1 - i) + 1) / 2 * span + low;
    Taps taps = taps_around(mode == SamplingMode::cubic ? at : brought_inside(at), mode);
    if (mode == SamplingMode::cubic) taps.positions = brought_inside(taps.positions);
    axes.push_back(taps);
  }
  shape.back() = x.size(1);
  const Value image = mode == SamplingMode::nearest && is_integer(x.type()) ? x : cast(x, type);
  return cast(channels_first(reshape(sample(image, axes), shape)), x.type());
}

Results affine_grid(Node& node) {
  const Value theta = cast(node.input(0), working_type(node.input(0).type()));
  const Shape size = node.sizes(1);
  if (size.size() != 4 && size.size() != 5)
    fail_invalid("size has {} values, not 4 or 5", size.size());
  const int count = static_cast<int>(size.size()) - 2;
  Shape shape{size[0]};
  shape.insert(shape.end(), size.begin() + 2, size.end());
  shape.emplace_back(count);

  const Value matrices = with_shape(theta, {size[0], count, count + 1});
  const auto column = [&](int position) {
    Shape own(shape.size(), 1);
    own.front() = size[0];
    own.back() = count;
    return reshape(element(matrices, 2, position), own);
  };
  Value grid = broadcast_to(column(count), shape);
  for (int i = 0; i < count; ++i) {
    const Value length = node.builder().size(size[2 + i], theta.type());
    const Value doubled = 2 * node.builder().iota(size[2 + i], theta.type());
    const Value line = node.flag("align_corners") ? doubled / maximum(length - 1, 1) - 1
                                                  : (doubled + 1) / length - 1;
    grid = grid + along_axis(line, 1 + i, count + 2) * column(count - 1 - i);
  }
  return cast(grid, node.input(0).type());
}

Results deform_conv(Node& node) {
  Builder& builder = node.builder();
  const Value x = widened(node.input(0));
  const Value weights = widened(node.input(1));
  const Shape image = spatial_sizes(x);
  const int count = static_cast<int>(image.size());
  const std::vector<int64_t> kernel = kernel_of_weights(node, x, weights);
  const Sliding sliding = sliding_of(node, image, kernel);
  const Size taps = product(Shape(kernel.begin(), kernel.end()));
  const Size outputs = product(sliding.outputs);
  const Size parts = node.attribute("offset_group", 1);
  const Size images = x.size(0) * parts;
  const auto per_output = [&](int position, const Size& channels) {
    Shape shape{x.size(0), channels};
    shape.insert(shape.end(), sliding.outputs.begin(), sliding.outputs.end());
    return with_shape(widened(node.input(position)), shape);
  };

  // The points of an image are [taps..., outputs...].
  Shape points{images};
  points.insert(points.end(), kernel.begin(), kernel.end());
  points.insert(points.end(), sliding.outputs.begin(), sliding.outputs.end());
  const Value offsets =
      reshape(per_output(2, parts * taps * count), {images, taps, count, outputs});
  std::vector<Taps> axes;
  for (int i = 0; i < count; ++i) {
    Shape shape(points.size(), 1);
    shape[1 + i] = kernel[i];
    shape[1 + count + i] = sliding.outputs[i];
    const Value plain = transpose(tap_positions(builder, sliding.windows[i], sliding.outputs[i]));
    const Value at =
        reshape(element(offsets, 2, i), points) + reshape(cast(plain, x.type()), shape);
    axes.push_back(taps_around(flatten(at, 1, at.rank()), SamplingMode::linear));
  }
  const Size share = floor_divide(x.size(1), parts);
  Value samples = sample(flatten(unflatten(x, 1, {parts, share}), 0, 2), axes);
  if (node.has_input(4))
    samples = samples * reshape(per_output(4, parts * taps), {images, taps * outputs, 1});

  const Value filters = flatten(in_groups(node, weights), 2, weights.rank() + 1);
  const Value columns =
      reshape(transpose(samples), {x.size(0), filters.size(0), filters.size(2), outputs});
  const Value bias = node.has_input(3)
                         ? reshape(widened(node.input(3)), {filters.size(0), filters.size(1), 1})
                         : Value();
  const Value y = unflatten(flatten(matmul(filters, columns, bias), 1, 3), 2, sliding.outputs);
  return cast(y, node.input(0).type());
}

}  // namespace

Operators sampling_operators() {
  return {
      {"AffineGrid", 20, affine_grid},
      {"DeformConv", 19, deform_conv},
      {"GridSample", 16, grid_sample},
  };
}

}  // namespace tenon::ops
