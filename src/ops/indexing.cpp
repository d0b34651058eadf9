// Operators that pick elements by position.
#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// A start or an end of a slice, counted from the front and clamped to [low, size + high].
Size slice_position(Facts& facts, const Size& given, const Size& size, int low, int high) {
  // Exporters write "all the way" as the extreme of an int64 or an int32.
  constexpr int64_t far = int64_t{1} << 62;
  if (given.is_constant() && given.constant_term() >= far) return size + high;
  if (given.is_constant() && given.constant_term() <= -far) return low;
  const Size position = facts.decide(less(given, 0), false) ? given + size : given;
  const bool looks_far = given.bounds().lower >= 1e8 || given.bounds().upper <= -1e8;
  if (facts.decide(less(position, low), looks_far)) return low;
  return facts.decide(less(size + high, position), looks_far) ? size + high : position;
}

Results slice_operator(Node& node) {
  Value x = node.input(0);
  Facts& facts = node.facts();
  const int since = node.has_input(1) ? 1 : 10;
  const auto starts = node.sizes(1, since, "starts");
  const auto ends = node.sizes(2, since, "ends");
  if (!starts || !ends) fail_invalid("it lacks its starts or its ends");
  const auto given_axes = node.integers(3, since, "axes");
  const int count = static_cast<int>(starts->size());
  const Axes axes = given_axes ? normalise_axes(*given_axes, x.rank()) : axis_range(0, count);
  const auto steps = node.integers(4, 10, "steps").value_or(std::vector<int64_t>(count, 1));
  if (std::ssize(*ends) != count || std::ssize(axes) != count || std::ssize(steps) != count) {
    fail_invalid("its starts, ends, axes and steps differ in length");
  }
  for (int i = 0; i < count; ++i) {
    // A step beyond 2^40 also takes only one element, and could overflow.
    const int64_t step = std::clamp<int64_t>(steps[i], -(int64_t{1} << 40), int64_t{1} << 40);
    if (step == 0) fail_invalid("a step is 0");
    const Size size = x.size(axes[i]);
    if (step < 0 && facts.decide(equal(size, 0), false)) continue;
    const int last = step > 0 ? 0 : -1;
    const Size start = slice_position(facts, (*starts)[i], size, 0, last);
    const Size end = slice_position(facts, (*ends)[i], size, last, last);
    const Size distance = step > 0 ? end - start : start - end;
    const bool is_empty = facts.decide(less(distance, 0), false);
    x = slice(x, axes[i], start, is_empty ? 0 : ceil_divide(distance, Size(std::abs(step))), step);
  }
  return x;
}

Results gather_operator(Node& node) {
  return gather(node.input(0), node.input(1), node.axis(0, node.input(0).rank()));
}

Results gather_elements_operator(Node& node) {
  return gather_elements(node.input(0), node.input(1), node.axis(0, node.input(0).rank()));
}

/// The length of the index tuples in the last axis of `indices`, which address x from axis `first`.
int tuple_length(const Value& x, const Value& indices, int first) {
  const int64_t length = x.facts().specialise(indices.size(-1));
  if (length < 0 || length > x.rank() - first) {
    fail_invalid("indices of shape {} do not suit data of shape {}",
                 x.facts().describe(indices.shape()), x.facts().describe(x.shape()));
  }
  return static_cast<int>(length);
}

/// Each tuple's row-major position in the axes [0, first + length) of x. The `first` axes are
/// batch axes, which the indices share.
Value tuple_positions(const Value& x, const Value& indices, int first, int length) {
  Builder& builder = x.builder();
  if (first == 0 && length == 1) return element(indices, -1, 0);
  Shape shape = indices.shape();
  shape.pop_back();
  Value positions = broadcast_to(builder.size(0), shape);
  for (int axis = 0; axis < first + length; ++axis) {
    // Looking an index up in 0, 1, 2, ... checks its range, and resolves a negative one.
    const Value all = builder.iota(x.size(axis));
    const Value own =
        axis < first ? along_axis(with_shape(all, {indices.size(axis)}), axis, indices.rank() - 1)
                     : gather(all, element(indices, -1, axis - first), 0);
    positions = positions * builder.size(x.size(axis)) + own;
  }
  return positions;
}

Results gather_nd(Node& node) {
  const Value x = node.input(0);
  const Value indices = node.input(1);
  const int first = node.axis(0, std::min(x.rank(), indices.rank()), "batch_dims");
  const int length = tuple_length(x, indices, first);
  return gather(flatten(x, 0, first + length), tuple_positions(x, indices, first, length), 0);
}

/// The mean of each element and its updates. One of integers is rounded down.
Value scatter_mean(const Value& x, const Value& indices, const Value& updates, int axis) {
  const ElementType type = is_float(x.type())          ? working_type(x.type())
                           : bit_width(x.type()) == 64 ? x.type()
                                                       : ElementType::int64;
  const auto total = [&](const Value& own, const Value& added) {
    return scatter(broadcast_to(own, x.shape()), indices, broadcast_to(added, updates.shape()),
                   axis, Reduction::sum);
  };
  const Value one = x.builder().literal(1, type);
  const Value counts = total(one, one);
  const Value own = cast(x, type);
  const Value added = cast(updates, type);
  if (is_float(type)) return cast(total(own, added) / counts, x.type());
  // The quotients and the remainders are summed apart, so that no sum overflows.
  const Value shares = gather_elements(counts, indices, axis);
  const auto rest = [](const Value& a, const Value& b) { return call(Function::modulo, {a, b}); };
  const Value rests = total(rest(own, counts), rest(added, shares));
  return cast(
      total(own / counts, added / shares) + rests / counts - cast(rest(rests, counts) < 0, type),
      x.type());
}

Value scatter_as(const Node& node, const Value& x, const Value& indices, const Value& updates,
                 int axis) {
  // Between "none" and "mean", in the order of Reduction.
  const int kind = node.choice<int>("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (kind == 5) return scatter_mean(x, indices, updates, axis);
  return scatter(x, indices, updates, axis,
                 kind == 0 ? std::nullopt : std::optional(static_cast<Reduction>(kind - 1)));
}

Results scatter_elements(Node& node) {
  const Value x = node.input(0);
  return scatter_as(node, x, node.input(1), node.input(2), node.axis(0, x.rank()));
}

Results scatter_nd(Node& node) {
  const Value x = node.input(0);
  const int length = tuple_length(x, node.input(1), 0);
  const Value positions = tuple_positions(x, node.input(1), 0, length);
  const Value rows = flatten(x, 0, length);
  Shape shape = positions.shape();
  for (int axis = 1; axis < rows.rank(); ++axis) shape.push_back(rows.size(axis));
  const Value updates = flatten(with_shape(node.input(2), shape), 0, positions.rank());
  const Value targets = broadcast_to(along_axis(positions, 0, rows.rank()), updates.shape());
  return reshape(scatter_as(node, rows, targets, updates, 0), x.shape());
}

Results tensor_scatter(Node& node) {
  Builder& builder = node.builder();
  const Value cache = node.input(0);
  const Value update = node.input(1);
  const int axis = node.axis(-2, cache.rank());
  Value targets = along_axis(builder.iota(update.size(axis)), axis, cache.rank());
  if (node.has_input(2)) targets = targets + along_axis(node.input(2), 0, cache.rank());
  if (node.choice<int>("mode", {"linear", "circular"}) == 1)
    targets = call(Function::modulo, {targets, builder.size(cache.size(axis))});
  return scatter(cache, broadcast_to(targets, update.shape()), update, axis);
}

Results one_hot(Node& node) {
  Builder& builder = node.builder();
  const int rank = node.input(0).rank() + 1;
  const int axis = node.axis(-1, rank);
  const Size depth = is_float(node.input(1).type())
                         ? to_scalar(node.real(1), ElementType::int64).integer()
                         : node.size(1);
  if (!node.facts().require(at_most(0, depth))) fail_invalid("its depth is negative");
  Value indices = unsqueeze(cast(node.input(0), ElementType::int64), axis);
  if (node.opset() >= 11) indices = select(indices < 0, indices + builder.size(depth), indices);
  const Value values = reshape(node.input(2), {2});
  return select(equal(indices, along_axis(builder.iota(depth), axis, rank)), element(values, 0, 1),
                element(values, 0, 0));
}

}  // namespace

Operators indexing_operators() {
  return {
      with_rule(rules::moved, {"Gather", 1, gather_operator}),
      with_rule(rules::moved, {"GatherElements", 11, gather_elements_operator}),
      with_rule(rules::moved, {"GatherND", 11, gather_nd}),
      {"OneHot", 9, one_hot},
      with_rule(rules::updated, {"Scatter", 9, scatter_elements}),
      with_rule(rules::updated, {"ScatterElements", 11, scatter_elements}),
      with_rule(rules::updated, {"ScatterND", 11, scatter_nd}),
      with_rule(rules::moved, {"Slice", 1, slice_operator}),
      {"DynamicSlice", 1, slice_operator, "An early experiment of the standard domain"},
      {"TensorScatter", 24, tensor_scatter},
  };
}

}  // namespace tenon::ops
