// Reductions, running totals and sorting.
#include <limits>

#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Value without_axes(const Value& x, const Axes& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.size(axis));
  }
  return reshape(x, shape);
}

/// The axes are an input from opset `since` on.
template <Value (*over)(const Value&, const Axes&), int since = 18>
Results reduction(Node& node) {
  const Value x = node.input(0);
  Axes axes =
      normalise_axes(node.integers(1, since, "axes").value_or(std::vector<int64_t>()), x.rank());
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
  const Value y = cast(over(x, axes), x.type());
  return node.flag("keepdims", true) ? y : without_axes(y, axes);
}

template <Reduction kind>
Value plain(const Value& x, const Axes& axes) {
  return reduce(kind, x, axes);
}

Value real(const Value& x) { return is_float(x.type()) ? x : cast(x, ElementType::float64); }

Value sum(const Value& x, const Axes& axes) { return reduce(Reduction::sum, x, axes); }
Value sum_square(const Value& x, const Axes& axes) { return sum(x * x, axes); }
Value l1(const Value& x, const Axes& axes) { return sum(absolute(x), axes); }
Value l2(const Value& x, const Axes& axes) { return square_root(sum_square(real(x), axes)); }
Value log_sum(const Value& x, const Axes& axes) { return log(sum(real(x), axes)); }

/// The mean of 64-bit integers, whose sum neither a float64 nor their own type can hold.
Value whole_mean(const Value& x, const Axes& axes) {
  Size count = 1;
  for (const int axis : axes) count = count * x.size(axis);
  const Value n = x.builder().size(maximum(count, 1), x.type());
  const Value rests = sum(call(Function::modulo, {x, n}), axes);
  const Value whole = sum(x / n, axes) + rests / n;
  // The mean is whole + rest / n, and its fraction is dropped towards zero.
  const Value side = call(Function::sign, {call(Function::modulo, {rests, n})});
  return select(side * call(Function::sign, {whole}) < 0, whole + side, whole);
}

Value average(const Value& x, const Axes& axes) {
  const bool is_long = is_integer(x.type()) && bit_width(x.type()) == 64;
  return is_long ? whole_mean(x, axes) : mean(real(x), axes);
}

Value log_sum_exp(const Value& x, const Axes& axes) {
  const Value largest = reduce(Reduction::maximum, real(x), axes);
  const Value shift =
      select(absolute(largest) < std::numeric_limits<double>::infinity(), largest, 0);
  return log(sum(exp(real(x) - shift), axes)) + shift;
}

template <Reduction kind>
Results extreme_position(Node& node) {
  const Value x = node.input(0);
  const int axis = node.axis(0, x.rank());
  if (!node.facts().require(less(0, x.size(axis)))) fail_invalid("axis {} is empty", axis);
  const Value y = node.flag("select_last_index") ? node.builder().size(x.size(axis) - 1) -
                                                       reduce(kind, reverse(x, axis), {axis})
                                                 : reduce(kind, x, {axis});
  return node.flag("keepdims", true) ? y : squeeze(y, axis);
}

template <Reduction kind>
Results cumulative(Node& node) {
  Value x = node.input(0);
  const int axis = normalise_axis(node.integer(1), x.rank());
  if (node.flag("reverse")) x = reverse(x, axis);
  if (node.flag("exclusive")) x = pad(x, axis, 1, -1, kind == Reduction::sum ? 0 : 1);
  const Value y = prefix_scan(kind, x, axis);
  return node.flag("reverse") ? reverse(y, axis) : y;
}

Value log_add_exp(const Value& a, const Value& b) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value larger = maximum(a, b);
  return larger + call(Function::softplus,
                       {select(absolute(larger) < infinity, -absolute(a - b), -infinity)});
}

/// Each round doubles how far back a total reaches. No one shift would suit all the prefixes.
Results log_cum_sum_exp(Node& node) {
  Value y = widened(node.input(0));
  const int axis = node.axis(0, y.rank());
  const Size length = y.size(axis);
  for (int64_t reach = 1; node.facts().decide(less(reach, length), reach < 2); reach *= 2) {
    const Value later =
        log_add_exp(slice(y, axis, reach, length - reach), slice(y, axis, 0, length - reach));
    y = concat({slice(y, axis, 0, reach), later}, axis);
  }
  return cast(y, node.input(0).type());
}

Results top_k(Node& node) {
  const Value x = node.input(0);
  const int axis = node.axis(-1, x.rank());
  const Size k = node.opset() >= 10 ? node.size(1) : Size(node.attribute<int64_t>("k"));
  const bool largest = node.flag("largest", true);
  const Value positions = slice(sorted_positions(x, axis, largest), axis, 0, k);
  return Values{gather_elements(x, positions, axis), positions};
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", 1, extreme_position<Reduction::arg_maximum>},
      {"ArgMin", 1, extreme_position<Reduction::arg_minimum>},
      {"CumProd", 26, cumulative<Reduction::product>},
      {"CumSum", 11, cumulative<Reduction::sum>},
      {"LogCumSumExp", 29, log_cum_sum_exp},
      {"ReduceL1", 1, reduction<l1>},
      {"ReduceL2", 1, reduction<l2>},
      {"ReduceLogSum", 1, reduction<log_sum>},
      {"ReduceLogSumExp", 1, reduction<log_sum_exp>},
      {"ReduceMax", 1, reduction<plain<Reduction::maximum>>},
      {"ReduceMean", 1, reduction<average>},
      {"ReduceMin", 1, reduction<plain<Reduction::minimum>>},
      {"ReduceProd", 1, reduction<plain<Reduction::product>>},
      {"ReduceSum", 1, reduction<sum, 13>},
      {"ReduceSumSquare", 1, reduction<sum_square>},
      {"TopK", 1, top_k},
  };
}

}  // namespace tenon::ops
