// The part of ir/operations.hpp that moves elements without changing them.
#include <algorithm>
#include <numeric>

#include "ir/operations.hpp"

namespace tenon::ir {
namespace {

Value add_view(const Value& x, View view, Shape shape) {
  return x.builder().add(std::move(view), {x}, {x.type(), std::move(shape)});
}

void require_natural(const Shape& shape, Facts& facts) {
  for (const Size& size : shape) {
    if (!facts.require(at_most(0, size))) {
      fail_invalid("the shape {} has a negative size", facts.describe(shape));
    }
  }
}

}  // namespace

int normalise_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail_invalid("axis {} is out of range for {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes axis_range(int first, int last) {
  Axes axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value with_shape(const Value& x, const Shape& shape) {
  if (x.node().type.shape == shape) return x;
  Facts& facts = x.facts();
  const auto agree = [&](const Size& a, const Size& b) { return facts.require(equal(b, a)); };
  if (!std::ranges::equal(x.shape(), shape, agree)) {
    fail_invalid("a tensor has the shape {}, where {} is needed", facts.describe(x.shape()),
                 facts.describe(shape));
  }
  return add_view(x, identity_view(x.rank()), shape);
}

Value reshape(const Value& x, const Shape& shape) {
  if (x.node().type.shape == shape) return x;
  Facts& facts = x.facts();
  require_natural(shape, facts);
  if (!facts.require(equal(product(x.shape()), product(shape)))) {
    fail_invalid("the shape {} cannot be reshaped to {}", facts.describe(x.shape()),
                 facts.describe(shape));
  }
  return x.builder().add(Reshape{}, {x}, {x.type(), shape});
}

Value flatten(const Value& x, int first, int last) {
  Shape shape = x.shape();
  if (first < 0 || last < first || last > x.rank()) {
    fail_invalid("a tensor of shape {} has too few axes", x.facts().describe(shape));
  }
  const Size merged = product(std::span(shape).subspan(first, last - first));
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + last), merged);
  return x.builder().add(Reshape{}, {x}, {x.type(), shape});
}

Value unflatten(const Value& x, int axis, const Shape& sizes) {
  Shape shape = x.shape();
  const auto place = shape.erase(shape.begin() + normalise_axis(axis, x.rank()));
  shape.insert(place, sizes.begin(), sizes.end());
  return reshape(x, shape);
}

Value permute(const Value& x, const Axes& order) {
  if (!std::ranges::is_permutation(order, axis_range(0, x.rank()))) {
    fail_invalid("[{}] is not a permutation of {} axes", joined(order), x.rank());
  }
  View view{Shape(x.rank(), 0), {}};
  Shape shape;
  for (const int axis : order) {
    view.axes.push_back({axis});
    shape.push_back(x.size(axis));
  }
  return add_view(x, std::move(view), std::move(shape));
}

Value move_axis(const Value& x, int from, int to) {
  from = normalise_axis(from, x.rank());
  Axes order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalise_axis(to, x.rank()), from);
  return permute(x, order);
}

Value transpose(const Value& x) { return move_axis(x, -1, -2); }

Value unsqueeze(const Value& x, int axis) {
  axis = normalise_axis(axis, x.rank() + 1);
  return flatten(x, axis, axis);
}

Value squeeze(const Value& x, int axis) {
  if (!x.facts().require(equal(x.size(axis), 1))) {
    fail_invalid("axis {} of the shape {} cannot be removed, as its size is not 1", axis,
                 x.facts().describe(x.shape()));
  }
  return element(x, axis, 0);
}

Value with_rank(const Value& x, int rank) {
  if (x.rank() >= rank) return x;
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return x.builder().add(Reshape{}, {x}, {x.type(), shape});
}

Value along_axis(const Value& vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape[normalise_axis(axis, rank)] = product(vector.shape());
  return reshape(vector, shape);
}

Value broadcast_to(const Value& x, const Shape& shape) {
  if (x.node().type.shape == shape) return x;
  require_natural(shape, x.facts());
  const Value operand = broadcast_operand(x, shape);
  View view = identity_view(operand.rank());
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand.size(axis) == 1) view.axes[axis] = {};
  }
  return add_view(operand, view, shape);
}

Value slice(const Value& x, int axis, const Size& start, const Size& length, int64_t step) {
  axis = normalise_axis(axis, x.rank());
  Facts& facts = x.facts();
  // The bounds are on the half-open range [low, high), not on the first and last elements, so that
  // they also hold for an empty slice.
  const Size past = start + (length - 1) * step + (step > 0 ? 1 : 0);
  const Size low = step > 0 ? start : past;
  const Size high = step > 0 ? past : start + 1;
  const auto holds = [&](const Condition& condition) { return facts.decide(condition, true); };
  const bool is_inside = holds(at_most(0, low)) && holds(at_most(high, x.size(axis)));
  if (!facts.require(at_most(0, length)) || (!is_inside && !facts.require(equal(length, 0)))) {
    fail_invalid("{} elements from position {} do not fit in axis {} of the shape {}",
                 facts.describe(length), facts.describe(start), axis, facts.describe(x.shape()));
  }
  View view = identity_view(x.rank());
  Shape shape = x.shape();
  view.start[axis] = is_inside ? start : 0;
  view.axes[axis].step = step;
  shape[axis] = length;
  return add_view(x, view, shape);
}

Value element(const Value& x, int axis, const Size& position) {
  const Value one = slice(x, axis, position, 1);
  Shape shape = one.shape();
  shape.erase(shape.begin() + normalise_axis(axis, x.rank()));
  return reshape(one, shape);
}

Value reverse(const Value& x, int axis) {
  return slice(x, axis, x.size(axis) - 1, x.size(axis), -1);
}

Value concat(const Values& parts, int axis) {
  if (parts.empty()) fail_invalid("there is nothing to concatenate");
  axis = normalise_axis(axis, parts[0].rank());
  Shape shape = parts[0].shape();
  for (const Value& part : parts) {
    if (part.type() != parts[0].type() || part.rank() != parts[0].rank()) {
      fail_invalid("{}{} cannot be joined to {}{}", part.type(),
                   part.facts().describe(part.shape()), parts[0].type(),
                   part.facts().describe(shape));
    }
    for (int i = 0; i < part.rank(); ++i) {
      if (!shape[i].is_constant() && part.size(i).is_constant()) shape[i] = part.size(i);
    }
  }
  Values operands;
  Size total = 0;
  for (const Value& part : parts) {
    shape[axis] = part.size(axis);
    total = total + shape[axis];
    if (shape[axis] != 0) operands.push_back(with_shape(part, shape));
  }
  if (operands.size() <= 1) return operands.empty() ? parts[0] : operands[0];
  shape[axis] = total;
  return parts[0].builder().add(Concat{axis}, operands, {parts[0].type(), shape});
}

Values split(const Value& x, int axis, const Shape& lengths) {
  Values parts;
  Size start = 0;
  for (const Size& length : lengths) {
    parts.push_back(slice(x, axis, start, length));
    start = start + length;
  }
  if (!x.facts().require(equal(start, x.size(axis)))) {
    fail_invalid("parts of sizes {} cannot make axis {} of the shape {}",
                 x.facts().describe(lengths), axis, x.facts().describe(x.shape()));
  }
  return parts;
}

Value pad(const Value& x, int axis, const Size& before, const Size& after, Operand fill) {
  axis = normalise_axis(axis, x.rank());
  if (before == 0 && after == 0) return x;
  const auto added = [&](const Size& count) {
    return x.facts().decide(at_most(0, count), true) ? count : 0;
  };
  const auto border = [&](const Size& count) {
    Shape shape = x.shape();
    shape[axis] = added(count);
    return broadcast_to(reshape(fill.like(x), {}), shape);
  };
  const Value grown = concat({border(before), x, border(after)}, axis);
  return slice(grown, axis, added(before) - before, x.size(axis) + before + after);
}

Value sliding_windows(const Value& x, const std::vector<Window>& windows, const Shape& outputs,
                      Operand fill) {
  const int spatial = static_cast<int>(windows.size());
  Value padded = x;
  View view{Shape(x.rank(), 0), std::vector<View::Axis>(2 * spatial + 2)};
  Shape shape(view.axes.size());
  for (int i = 0; i < spatial; ++i) {
    const auto& [taps, stride, dilation, padding] = windows[i];
    const Size reach = (outputs[i] - 1) * stride + Size(taps - 1) * dilation + 1;
    const Size missing = reach - padding - x.size(i + 1);
    padded =
        pad(padded, i + 1, padding, missing.bounds().upper <= 0 ? 0 : maximum(missing, 0), fill);
    view.axes[1 + i] = {i + 1, stride};
    view.axes[1 + spatial + i] = {i + 1, dilation};
    shape[1 + i] = outputs[i];
    shape[1 + spatial + i] = taps;
  }
  view.axes.front() = {0};
  view.axes.back() = {spatial + 1};
  shape.front() = x.size(0);
  shape.back() = x.size(-1);
  return add_view(padded, view, shape);
}

}  // namespace tenon::ir
