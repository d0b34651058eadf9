// Operators that pick elements by position.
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
  const auto starts = node.sizes(1, 10, "starts");
  const auto ends = node.sizes(2, 10, "ends");
  if (!starts || !ends) fail_invalid("it lacks its starts or its ends");
  const auto given_axes = node.integers(3, 10, "axes");
  const int count = static_cast<int>(starts->size());
  const Axes axes = given_axes ? normalise_axes(*given_axes, x.rank()) : axis_range(0, count);
  const auto steps = node.integers(4, 10, "steps").value_or(std::vector<int64_t>(count, 1));
  if (std::ssize(*ends) != count || std::ssize(axes) != count || std::ssize(steps) != count) {
    fail_invalid("its starts, ends, axes and steps differ in length");
  }
  for (int i = 0; i < count; ++i) {
    // A larger step would take one element too, and could overflow.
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

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", 1, gather_operator},
      {"Slice", 1, slice_operator},
  };
}

}  // namespace tenon::ops
