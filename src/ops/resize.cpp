// Resize and Upsample, an axis at a time: each output is a weighted sum of a few inputs on its
// line.
#include <cmath>

#include "ops/interpolation.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

enum class Mode { nearest, linear, cubic };
enum class Rounding { half_down, half_up, down, up };
enum class Transform {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  half_pixel_for_nearest,
  crop
};

/// What happens to one axis.
struct Stretch {
  int axis;
  Size from;
  Size to;
  std::optional<double> scale;  ///< Empty for exactly to / from.
  double crop_start = 0;
  double crop_end = 1;
};

constexpr int64_t denominator = 256;

/// Whether a scale is a multiple of 1/256, such as 2 or 0.75, which a float holds exactly.
bool is_dyadic(double scale) { return scale * denominator == std::floor(scale * denominator); }

/// floor(size * scale). It stays symbolic for a dyadic scale.
Size scaled_size(Facts& facts, const Size& size, double scale) {
  constexpr double largest = 1e15;
  if (!(scale > 0 && scale < largest)) fail_invalid("a scale is {}", scale);
  if (is_dyadic(scale))
    return floor_divide(size * static_cast<int64_t>(scale * denominator), Size(denominator));
  // In float32, as the scale is: 10 * 0.7 must give 7.
  const float result = static_cast<float>(facts.specialise(size)) * static_cast<float>(scale);
  if (result > largest) fail_invalid("a scale of {} gives too large a result", scale);
  return static_cast<int64_t>(result);
}

/// Gives all axes the one scale that fits inside the sizes, or that covers them.
void keep_aspect_ratio(Facts& facts, bool covers, std::vector<Stretch>& stretches) {
  const auto number = [&](const Size& size) { return static_cast<double>(facts.specialise(size)); };
  std::optional<double> scale;
  for (const Stretch& stretch : stretches) {
    const double own = number(stretch.to) / number(stretch.from);
    if (!scale || (covers ? own > *scale : own < *scale)) scale = own;
  }
  for (Stretch& stretch : stretches) {
    const double size = std::floor(scale.value_or(1) * number(stretch.from) + 0.5);
    if (!(size >= 0 && size < 1e15)) fail_invalid("it cannot keep the aspect ratio of these sizes");
    stretch.scale = scale;
    stretch.to = static_cast<int64_t>(size);
  }
}

std::vector<Stretch> stretches_of(const Node& node, Transform transform) {
  const Value x = node.input(0);
  const auto is_given = [&](int position) {
    return node.has_input(position) &&
           !node.facts().decide(equal(product(node.input(position).shape()), 0), false);
  };
  Axes axes = normalise_axes(node.attribute<std::vector<int64_t>>("axes", {}), x.rank());
  if (axes.empty()) axes = axis_range(0, x.rank());
  const auto require_count = [&](const char* name, size_t count, size_t wanted) {
    if (count != wanted) fail_invalid("{} has {} values, not {}", name, count, wanted);
  };

  std::vector<Stretch> stretches;
  if (is_given(3)) {
    if (is_given(2)) fail_invalid("it has both scales and sizes");
    const Shape sizes = node.sizes(3);
    require_count("sizes", sizes.size(), axes.size());
    for (size_t i = 0; i < axes.size(); ++i)
      stretches.push_back({axes[i], x.size(axes[i]), sizes[i]});
    const int policy =
        node.choice<int>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy != 0) keep_aspect_ratio(node.facts(), policy == 2, stretches);
  } else {
    auto listed = node.attribute<std::vector<float>>("scales", {});
    if (node.has_attribute("height_scale"))
      listed = {1, 1, node.attribute<float>("height_scale"), node.attribute<float>("width_scale")};
    const std::vector<double> scales = node.opset() < 9
                                           ? std::vector<double>(listed.begin(), listed.end())
                                           : node.reals(node.opset() < 11 ? 1 : 2);
    require_count("scales", scales.size(), axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      const Size from = x.size(axes[i]);
      stretches.push_back({axes[i], from, scaled_size(node.facts(), from, scales[i]), scales[i]});
    }
  }
  if (transform == Transform::crop && is_given(1)) {
    const std::vector<double> region = node.reals(1);
    require_count("roi", region.size(), 2 * axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      stretches[i].crop_start = region[i];
      stretches[i].crop_end = region[axes.size() + i];
    }
  }
  return stretches;
}

/// Where each output lies in the input.
Value coordinates(const Node& node, const Stretch& stretch, Transform transform, Mode mode) {
  constexpr ElementType type = ElementType::float64;
  Builder& builder = node.builder();
  const Value x = builder.iota(stretch.to, type);
  const Value from = builder.size(stretch.from, type);
  const Value to = builder.size(stretch.to, type);
  // A scale such as 0.7 has only float32's precision, and more would pick the wrong neighbour at a
  // position that should be whole.
  const bool is_coarse = mode == Mode::nearest && stretch.scale && !is_dyadic(*stretch.scale);
  const auto unscaled = [&](const Value& v) {
    if (!stretch.scale) return v * from / to;
    return is_coarse ? cast(cast(v / *stretch.scale, ElementType::float32), type)
                     : v / *stretch.scale;
  };
  const auto unless_single = [&](const Value& usual, Operand single) {
    return select(to > 1, usual, single);
  };
  switch (transform) {
    case Transform::half_pixel:
      return unscaled(x + 0.5) - 0.5;
    case Transform::half_pixel_symmetric:
      // Measured from the middle, which is then exact.
      return (from - 1) / 2 + unscaled(x - (to - 1) / 2);
    case Transform::pytorch_half_pixel:
      return unless_single(unscaled(x + 0.5) - 0.5, 0);
    case Transform::align_corners:
      return unless_single(x * (from - 1) / (to - 1), 0);
    case Transform::asymmetric:
      return unscaled(x);
    case Transform::half_pixel_for_nearest:
      return unscaled(x + 0.5);
    case Transform::crop:
      break;
  }
  const double start = stretch.crop_start;
  return unless_single(start * (from - 1) + x * (stretch.crop_end - start) * (from - 1) / (to - 1),
                       (start + stretch.crop_end) / 2 * (from - 1));
}

Value clamped_positions(const Value& positions, const Size& size) {
  return clip(cast(positions, ElementType::int64), 0, positions.builder().size(size - 1));
}

Value nearest(const Node& node, const Value& x, const Stretch& stretch, const Value& at) {
  auto rounding = node.choice<Rounding>(
      "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (node.opset() < 11) rounding = stretch.scale < 1.0 ? Rounding::up : Rounding::down;
  const Value positions = rounding == Rounding::half_down ? call(Function::round_up, {at - 0.5})
                          : rounding == Rounding::half_up ? round_down(at + 0.5)
                          : rounding == Rounding::down    ? round_down(at)
                                                          : call(Function::round_up, {at});
  return gather(x, clamped_positions(positions, stretch.from), stretch.axis);
}

Value interpolate(const Node& node, const Value& x, const Stretch& stretch, const Value& at,
                  Mode mode) {
  Builder& builder = node.builder();
  // Against aliasing, the filter widens by as much as the image shrinks.
  double narrowing = 1;
  if (node.flag("antialias")) {
    const auto from = static_cast<double>(node.facts().specialise(stretch.from));
    const auto to = static_cast<double>(node.facts().specialise(stretch.to));
    if (to > 0) narrowing = std::min(stretch.scale.value_or(to / from), 1.0);
  }
  const double reach = std::ceil((mode == Mode::cubic ? 2 : 1) / narrowing);
  const Value centre = unsqueeze(at, 1);
  const Value positions =
      round_down(centre) + (builder.iota(2 * static_cast<int64_t>(reach), at.type()) - (reach - 1));
  const Value distance = (positions - centre) * narrowing;
  Value weights = mode == Mode::cubic
                      ? cubic_weight(distance, node.attribute("cubic_coeff_a", -0.75F))
                      : linear_weight(distance);
  if (node.flag("exclude_outside")) {
    const Value is_inside =
        logical_and(positions >= 0, positions < builder.size(stretch.from, at.type()));
    weights = select(is_inside, weights, 0);
  }
  if (node.flag("exclude_outside") || narrowing < 1) {
    const Value total = reduce(Reduction::sum, weights, {1});
    weights = weights / select(equal(total, 0), 1, total);
  }
  return resample(x, stretch.axis, clamped_positions(positions, stretch.from),
                  cast(weights, x.type()));
}

Results resize(Node& node) {
  Facts& facts = node.facts();
  const Value x = node.input(0);
  const Mode mode = node.attribute("mode", "") == "bilinear"
                        ? Mode::linear
                        : node.choice<Mode>("mode", {"nearest", "linear", "cubic"});
  const Transform transform =
      node.opset() < 11
          ? Transform::asymmetric
          : node.choice<Transform>(
                "coordinate_transformation_mode",
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  Value y = mode == Mode::nearest ? x : cast(x, working_type(x.type()));
  Value is_outside;
  for (const Stretch& stretch : stretches_of(node, transform)) {
    const bool keeps_size = stretch.scale
                                ? *stretch.scale == 1
                                : facts.decide(equal(stretch.from, stretch.to), stretch.axis < 2);
    if (keeps_size && stretch.crop_start == 0 && stretch.crop_end == 1) continue;
    if (!facts.require(at_most(0, stretch.to)) ||
        (facts.decide(equal(stretch.from, 0), false) && !facts.require(equal(stretch.to, 0)))) {
      fail_invalid("it cannot resize axis {} from {} to {}", stretch.axis,
                   facts.describe(stretch.from), facts.describe(stretch.to));
    }
    const Value at = coordinates(node, stretch, transform, mode);
    y = mode == Mode::nearest ? nearest(node, y, stretch, at)
                              : interpolate(node, y, stretch, at, mode);
    if (transform != Transform::crop) continue;
    const Value last = node.builder().size(stretch.from - 1, at.type());
    const Value beyond = along_axis(logical_or(at < 0, last < at), stretch.axis, x.rank());
    is_outside = is_outside ? logical_or(is_outside, beyond) : beyond;
  }
  if (is_outside) y = select(is_outside, node.attribute("extrapolation_value", 0.0F), y);
  return y.type() == x.type() ? y : saturated(y, x.type());
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", 10, resize},
      {"Upsample", 1, resize},
  };
}

}  // namespace tenon::ops
