// Operators that pad, repeat, mask and reorder elements.
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

enum class Border { constant, edge, reflect, wrap };

/// Pads an axis with its own elements. Negative counts crop first.
Value pad_from_within(const Value& whole, int axis, const Size& before, const Size& after,
                      Border border) {
  Builder& builder = whole.builder();
  Facts& facts = whole.facts();
  const auto cropped = [&](const Size& count) {
    return facts.decide(at_most(0, count), true) ? 0 : -count;
  };
  const Size size = whole.size(axis) - cropped(before) - cropped(after);
  const Value x = slice(whole, axis, cropped(before), size);
  const Size length = whole.size(axis) + before + after;
  if (facts.decide(equal(length, size), false)) return x;
  if (!facts.require(less(0, size))) fail_invalid("axis {} has no element to pad with", axis);

  const Value at = builder.iota(length) - builder.size(before + cropped(before));
  if (border == Border::edge) return gather(x, clip(at, 0, builder.size(size - 1)), axis);
  // A negative position counts from the end, which is what wrapping needs.
  if (border == Border::wrap)
    return gather(x, call(Function::modulo, {at, builder.size(size)}), axis);
  const Value period = builder.size(maximum(size * 2 - 2, 1));
  const Value phase = call(Function::modulo, {absolute(at), period});
  return gather(x, minimum(phase, period - phase), axis);
}

Results pad_operator(Node& node) {
  Value x = node.input(0);
  const Axes axes =
      node.has_input(3) ? normalise_axes(node.integers(3), x.rank()) : axis_range(0, x.rank());
  const Shape pads = node.sizes(1, 11, node.opset() < 2 ? "paddings" : "pads").value_or(Shape());
  if (pads.size() != 2 * axes.size())
    fail_invalid("pads has {} values, not {}", pads.size(), 2 * axes.size());
  const auto border = node.choice<Border>("mode", {"constant", "edge", "reflect", "wrap"});
  const bool has_fill = node.has_input(2) && product(node.input(2).shape()) != 0;
  const Operand fill = has_fill ? Operand(node.input(2)) : Operand(node.attribute("value", 0.0F));
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& after = pads[axes.size() + i];
    x = border == Border::constant ? pad(x, axes[i], pads[i], after, fill)
                                   : pad_from_within(x, axes[i], pads[i], after, border);
  }
  return x;
}

Results center_crop_pad(Node& node) {
  Value x = node.input(0);
  const Axes axes = node.has_attribute("axes")
                        ? normalise_axes(node.attribute<std::vector<int64_t>>("axes"), x.rank())
                        : axis_range(0, x.rank());
  const Shape sizes = node.sizes(1);
  if (sizes.size() != axes.size())
    fail_invalid("shape has {} values, not {}", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = sizes[i] - x.size(axes[i]);
    const Size before = node.facts().decide(at_most(0, growth), false)
                            ? floor_divide(growth, Size(2))
                            : -floor_divide(-growth, Size(2));
    x = pad(x, axes[i], before, growth - before, 0);
  }
  return x;
}

Results tile(Node& node) {
  Value x = node.input(0);
  Shape repeats(x.rank(), 1);
  if (node.opset() >= 6 || !node.has_input(2)) {
    repeats = node.sizes(1);
  } else {
    const auto whole = [&](int position) {
      return to_scalar(node.real(position), ElementType::int64).integer();
    };
    repeats[normalise_axis(whole(2), x.rank())] = whole(1);
  }
  if (std::ssize(repeats) != x.rank())
    fail_invalid("repeats has {} values, not {}", repeats.size(), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    Shape shape = x.shape();
    shape.insert(shape.begin() + axis, repeats[axis]);
    x = flatten(broadcast_to(unsqueeze(x, axis), shape), axis, axis + 2);
  }
  return x;
}

Size block_size(const Node& node) {
  const auto size = node.attribute<int64_t>("blocksize");
  if (size < 1) fail_invalid("blocksize is {}, and must be positive", size);
  if (node.input(0).rank() != 4) fail_invalid("its input has {} axes, not 4", node.input(0).rank());
  return size;
}

bool has_blocks_outermost(const Node& node) {
  return node.choice<int>("mode", {"DCR", "CRD"}) == 0;
}

Results depth_to_space(Node& node) {
  const Value x = node.input(0);
  const Size block = block_size(node);
  const Size depth = floor_divide(x.size(1), block * block);
  const Value blocks = has_blocks_outermost(node)
                           ? permute(unflatten(x, 1, {block, block, depth}), {0, 3, 4, 1, 5, 2})
                           : permute(unflatten(x, 1, {depth, block, block}), {0, 1, 4, 2, 5, 3});
  return flatten(flatten(blocks, 4, 6), 2, 4);
}

Results space_to_depth(Node& node) {
  const Value x = node.input(0);
  const Size block = block_size(node);
  const Value columns = unflatten(x, 3, {floor_divide(x.size(3), block), block});
  const Value blocks = unflatten(columns, 2, {floor_divide(x.size(2), block), block});
  const Axes order = has_blocks_outermost(node) ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  return flatten(permute(blocks, order), 1, 4);
}

Results trilu(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value diagonal = builder.iota(x.size(-1)) - unsqueeze(builder.iota(x.size(-2)), 1);
  const Value k = node.has_input(1) ? reshape(node.input(1), {}) : builder.size(0);
  return select(node.flag("upper", true) ? diagonal >= k : diagonal <= k, x, 0);
}

Results reverse_sequence(Node& node) {
  const Value x = node.input(0);
  const int time = node.axis(0, x.rank(), "time_axis");
  const int batch = node.axis(1, x.rank(), "batch_axis");
  if (time == batch) fail_invalid("time_axis and batch_axis are both {}", time);
  const Value lengths = along_axis(with_shape(node.input(1), {x.size(batch)}), batch, x.rank());
  const Value steps = along_axis(node.builder().iota(x.size(time)), time, x.rank());
  const Value sources = select(steps < lengths, lengths - 1 - steps, steps);
  return gather_elements(x, broadcast_to(sources, x.shape()), time);
}

}  // namespace

Operators rearranging_operators() {
  return {
      {"CenterCropPad", 18, center_crop_pad},
      with_rule(rules::moved, {"DepthToSpace", 1, depth_to_space}),
      {"Pad", 1, pad_operator},
      with_rule(rules::moved, {"ReverseSequence", 10, reverse_sequence}),
      with_rule(rules::moved, {"SpaceToDepth", 1, space_to_depth}),
      with_rule(rules::moved, {"Tile", 1, tile}),
      {"Trilu", 14, trilu},
  };
}

}  // namespace tenon::ops
