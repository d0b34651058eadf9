// Operators that read or change a shape, and leave the elements as they are.
#include <algorithm>

#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Results identity(Node& node) { return node.input(0); }

Results shape(Node& node) {
  const Shape sizes = node.input(0).shape();
  const int64_t rank = std::ssize(sizes);
  const auto position = [&](const char* name, int64_t fallback) {
    const int64_t given = node.attribute(name, fallback);
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const int64_t start = position("start", 0);
  return node.builder().sizes(
      {sizes.begin() + start, sizes.begin() + std::max(start, position("end", rank))});
}

Results size(Node& node) { return node.builder().size(product(node.input(0).shape())); }

/// The size that -1 stands for. Cancelling the sizes that both shapes have keeps the expression
/// simple, and avoids 0 / 0 for an empty batch.
Size remaining_size(Shape available, const Shape& wanted) {
  Size divisor = 1;
  for (const Size& size : wanted) {
    const auto same = std::ranges::find(available, size);
    if (same == available.end()) {
      divisor = divisor * size;
    } else {
      available.erase(same);
    }
  }
  return floor_divide(product(available), divisor);
}

/// Replaces each 0 by the size of that axis of x.
Shape with_copied_sizes(const Shape& given, const Value& x) {
  Facts& facts = x.facts();
  Shape target = given;
  for (int axis = 0; axis < std::min<int64_t>(std::ssize(given), x.rank()); ++axis) {
    if (given[axis] != x.size(axis) && facts.decide(equal(given[axis], 0), false))
      target[axis] = x.size(axis);
  }
  // If copying gives the wrong element count and x is empty, the 0 is taken literally, as in [0, 4]
  // -> [4, 0].
  const bool fails = target != given && std::ranges::count(target, Size(-1)) == 0 &&
                     !facts.require(equal(product(target), product(x.shape())));
  return fails && facts.require(equal(product(x.shape()), 0)) ? given : target;
}

Results reshape_operator(Node& node) {
  const Value x = node.input(0);
  const auto given = node.sizes(1, 5, "shape");
  if (!given) fail_invalid("it lacks its shape");
  Shape target = *given;
  for (Size& size : target) {
    if (!node.facts().require(at_most(0, size)) && node.facts().require(equal(size, -1))) size = -1;
  }
  if (!node.flag("allowzero")) target = with_copied_sizes(target, x);
  const auto unknown = std::ranges::find(target, Size(-1));
  if (unknown != target.end() && std::ranges::count(target, Size(-1)) == 1) {
    Shape known(target.begin(), unknown);
    known.insert(known.end(), unknown + 1, target.end());
    *unknown = remaining_size(x.shape(), known);
  }
  return reshape(x, target);
}

Results flatten_operator(Node& node) {
  const Value x = node.input(0);
  const int axis = node.attribute("axis", 1) == x.rank() ? x.rank() : node.axis(1, x.rank());
  return flatten(flatten(x, axis, x.rank()), 0, axis);
}

Results squeeze_operator(Node& node) {
  Value x = node.input(0);
  Axes axes =
      normalise_axes(node.integers(1, 13, "axes").value_or(std::vector<int64_t>()), x.rank());
  const bool finds_ones = axes.empty();
  for (int axis = x.rank(); axis-- > 0;) {
    const bool drops =
        finds_ones ? node.driver().is_one(x.size(axis)) : std::ranges::count(axes, axis) > 0;
    if (drops) x = squeeze(x, axis);
  }
  return x;
}

Results unsqueeze_operator(Node& node) {
  Value x = node.input(0);
  const auto given = node.integers(1, 13, "axes");
  if (!given) fail_invalid("it lacks its axes");
  Axes axes = normalise_axes(*given, x.rank() + static_cast<int>(given->size()));
  std::ranges::sort(axes);
  for (const int axis : axes) x = unsqueeze(x, axis);
  return x;
}

Results transpose_operator(Node& node) {
  const Value x = node.input(0);
  Axes order = axis_range(0, x.rank());
  std::ranges::reverse(order);
  if (node.has_attribute("perm"))
    order = normalise_axes(node.attribute<std::vector<int64_t>>("perm"), x.rank());
  return permute(x, order);
}

Results expand(Node& node) {
  const Value x = node.input(0);
  return broadcast_to(x, broadcast_shapes({x.shape(), node.sizes(1)}, node.facts()));
}

Results concat_operator(Node& node) {
  const int64_t axis =
      node.opset() < 4 ? node.attribute("axis", 1) : node.attribute<int64_t>("axis");
  return concat(node.inputs(), normalise_axis(axis, node.input(0).rank()));
}

Results split_operator(Node& node) {
  const Value x = node.input(0);
  const int axis = node.axis(0, x.rank());
  const int count = std::max(node.output_count(), 1);
  Shape lengths = node.sizes(1, node.has_input(1) ? 1 : 13, "split").value_or(Shape());
  if (lengths.empty()) {
    lengths.assign(count, ceil_divide(x.size(axis), Size(count)));
    if (node.opset() >= 18) lengths.back() = x.size(axis) - lengths.back() * (count - 1);
  }
  if (std::ssize(lengths) != count)
    fail_invalid("split has {} values, not {}", lengths.size(), count);
  return split(x, axis, lengths);
}

}  // namespace

Operators shape_operators() {
  return {
      with_rule(rules::joined, {"Concat", 1, concat_operator}),
      with_rule(rules::moved, {"Expand", 8, expand}),
      with_rule(rules::moved, {"Flatten", 1, flatten_operator}),
      with_rule(rules::kept, {"Identity", 1, identity}),
      with_rule(rules::moved, {"Reshape", 1, reshape_operator}),
      with_rule(rules::only_read, {"Shape", 1, shape}),
      with_rule(rules::only_read, {"Size", 1, size}),
      with_rule(rules::moved, {"Split", 1, split_operator}),
      with_rule(rules::moved, {"Squeeze", 1, squeeze_operator}),
      with_rule(rules::moved, {"Transpose", 1, transpose_operator}),
      with_rule(rules::moved, {"Unsqueeze", 1, unsqueeze_operator}),
  };
}

}  // namespace tenon::ops
