// Nodes that are differentiated as other nodes, in both directions. Only the derivative reads these
// forms: the value still comes from the node itself, and its kernel.
#include <algorithm>

#include "derive/changes.hpp"
#include "ir/loops.hpp"

namespace tenon::derive {
namespace {

Value ones_where(const Value& condition, const Value& like) { return cast(condition, like.type()); }

/// One element after another, which is exact at zeros, as dividing by the element would not be.
Value scan_stepwise(Reduction kind, const Value& x, int axis) {
  if (!x.facts().decide(less(0, x.size(axis)), true)) return x;
  const Value sequence = move_axis(x, axis, 0);
  const Value first = element(sequence, 0, 0);
  const Value start = x.builder().literal(identity_of(kind, x.type()), x.type());
  const auto step = [&](const Values& in) { return call(combiner(kind), {in[0], in[1]}); };
  return move_axis(recur(broadcast_to(start, first.shape()), {sequence}, step), 0, axis);
}

Value product_stepwise(const Value& x, const Axes& axes) {
  Value y = x;
  for (const int axis : axes) {
    y = x.facts().decide(less(0, y.size(axis)), true)
            ? slice(scan_stepwise(Reduction::product, y, axis), axis, y.size(axis) - 1, 1)
            : reduce(Reduction::sum, y, {axis}) + 1;
  }
  return y;
}

/// Equal extremes share the slope.
Value mean_of_extremes(const Value& x, const Value& y, const Axes& axes) {
  const Value hits = ones_where(equal(x, y), x);
  return reduce(Reduction::sum, chain(x, hits / reduce(Reduction::sum, hits, axes)), axes);
}

Value scatter_mean_of_extremes(const Values& in, const Value& y, int axis) {
  const auto summed = [&](const Value& x, const Value& updates) {
    return scatter(x, in[1], updates, axis, Reduction::sum);
  };
  const Value kept = ones_where(equal(in[0], y), y);
  const Value taken = ones_where(equal(in[2], gather_elements(y, in[1], axis)), y);
  return chain(summed(chain(in[0], kept), chain(in[2], taken)), 1 / summed(kept, taken));
}

Value scatter_product_stepwise(const Values& in, int axis) {
  if (!in[0].facts().decide(less(0, in[1].size(axis)), true)) return in[0];
  Trip trip;
  const Value x = trip.add_state(in[0]);
  const Value index = unsqueeze(trip.add_sequence(move_axis(in[1], axis, 0)), axis);
  const Value factor = unsqueeze(trip.add_sequence(move_axis(in[2], axis, 0)), axis);
  trip.results = {scatter(x, index, gather_elements(x, index, axis) * factor, axis)};
  return repeat(in[1].size(axis), trip)[0];
}

/// A wide window as one along its last axis, and then one along the others. That picks the same
/// element from far fewer. Empty for a small window.
Value one_axis_at_a_time(const Pool& whole, const Value& x, const Value& y) {
  const auto is_wide = [](const Window& window) { return window.taps > 2; };
  if (std::ranges::count_if(whole.windows, is_wide) < 2) return {};
  std::vector<Window> others = whole.windows;
  std::vector<Window> last(others.size());
  size_t axis = others.size() - 1;
  while (others[axis].taps == 1) --axis;
  std::swap(last[axis], others[axis]);
  const auto image_of = [](const Shape& shape) {
    return Shape(shape.begin() + 1, shape.end() - 1);
  };
  Shape between = image_of(x.shape());
  between[axis] = y.size(static_cast<int>(axis) + 1);
  return pool(whole.kind, pool(whole.kind, x, last, between), others, image_of(y.shape()));
}

/// The first of equal maxima in a window gets the whole slope.
Value first_maxima(const Pool& pool, const Value& x, const Value& y) {
  const int spatial = static_cast<int>(pool.windows.size());
  const Axes taps = axis_range(1 + spatial, 1 + 2 * spatial);
  const Shape image = y.shape();
  const Value windows = sliding_windows(x, pool.windows, {image.begin() + 1, image.end() - 1},
                                        -std::numeric_limits<double>::infinity());
  Shape one_tap = windows.shape();
  Shape one_window(one_tap.size(), 1);
  for (const int axis : taps) std::swap(one_tap[axis], one_window[axis]);
  const Value ranks = reshape(x.builder().iota(product(one_window), x.type()), one_window);
  const Value candidates =
      select(windows < reshape(y, one_tap), std::numeric_limits<double>::infinity(), ranks);
  const Value is_first = equal(candidates, reduce(Reduction::minimum, candidates, taps));
  return reshape(reduce(Reduction::sum, select(is_first, windows, 0), taps), image);
}

bool is_one_call(const Expression& expression) {
  const auto is_call = [](const Instruction& instruction) {
    return info(instruction.function).arity > 0;
  };
  return std::ranges::count_if(expression.instructions, is_call) == 1 &&
         is_call(expression.result());
}

}  // namespace

Value one_function_at_a_time(const Expression& expression, const Values& operands) {
  Values results;
  for (const Instruction& instruction : expression.instructions) {
    const auto& [function, type, positions, literal] = instruction;
    Values arguments;
    for (const int position : instruction.used_arguments()) arguments.push_back(results[position]);
    results.push_back(function == Function::operand   ? operands[positions[0]]
                      : function == Function::literal ? operands[0].builder().literal(literal, type)
                      : function == Function::cast    ? cast(arguments[0], type)
                                                      : apply_function(function, arguments));
  }
  return results.back();
}

Value simpler_form(const Value& y, const std::vector<bool>& changes) {
  const Primitive primitive = y.node().primitive;
  const Values x = operands_of(y);
  const auto decomposed = [&] { return decompose(primitive, x, y.shape()); };
  return match(
      primitive,
      [&](const Map& map) {
        return is_one_call(map.expression)
                   ? Value()
                   : broadcast_to(one_function_at_a_time(map.expression, x), y.shape());
      },
      [&](const Reduce& fold) {
        if (fold.kind == Reduction::sum) return Value();
        return fold.kind == Reduction::product ? product_stepwise(x[0], fold.axes)
                                               : mean_of_extremes(x[0], y, fold.axes);
      },
      [&](const PrefixScan& scan) {
        return scan.kind == Reduction::sum ? Value() : scan_stepwise(scan.kind, x[0], scan.axis);
      },
      [&](const Scatter& update) {
        if (update.combine.value_or(Reduction::sum) == Reduction::sum) return Value();
        return update.combine == Reduction::product ? scatter_product_stepwise(x, update.axis)
                                                    : scatter_mean_of_extremes(x, y, update.axis);
      },
      [&](const Pool& pool) {
        if (const Value separate = one_axis_at_a_time(pool, x[0], y)) return separate;
        return pool.kind == Reduction::sum ? Value() : first_maxima(pool, x[0], y);
      },
      [&](const LayerNorm& norm) {
        if (changes[3]) return decomposed();
        if (is_literal(x[1], 1) && is_literal(x[2], 0)) return Value();
        return layer_norm(x[0], {}, {}, x[3], norm.centred) * x[1] + x[2];
      },
      [&](const Resample&) { return changes[2] ? decomposed() : Value(); },
      // Attention's scores are computed again, as keeping them would take memory for each pair.
      [&](const AnyOf<Attention, Append, RecurrentSweep, Region, Dequantise> auto&) {
        return decomposed();
      },
      [](const AnyOf<MatMul, Gather, GatherElements, Conv, Softmax, Recurrent> auto&) {
        return Value();
      },
      [](const AnyStructure auto&) { return Value(); },
      // These never change.
      [](const AnyOf<Sort, Forest, Lookup, Segments, IntegerConv, Translate, BytePool> auto&) {
        return Value();
      },
      [](const AnySource auto&) { return Value(); });
}

}  // namespace tenon::derive
