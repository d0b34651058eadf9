// The transpose of a View puts each element back where it was read, and adds those that meet.
#include <algorithm>
#include <numeric>

#include "derive/transposes.hpp"

namespace tenon::derive {
namespace {

// Windows that overlap more than this are added by a Scatter.
constexpr int64_t most_overlaps = 16;

/// Puts `step` - 1 zeros after each element of an axis.
Value spaced(const Value& x, int axis, int64_t step) {
  return step == 1 ? x
                   : flatten(pad(unsqueeze(x, axis + 1), axis + 1, 0, step - 1, 0), axis, axis + 2);
}

/// Some neighbouring axes of `values`, which all walk along one axis of the View's operand.
struct Walk {
  Value values;
  int axis;
  Size start;
  std::vector<int64_t> steps;

  void make_steps_positive() {
    for (int i = 0; i < std::ssize(steps); ++i) {
      if (steps[i] > 0) continue;
      start = start + (values.size(axis + i) - 1) * steps[i];
      values = reverse(values, axis + i);
      steps[i] = -steps[i];
    }
  }

  /// Into how many runs that do not overlap the windows fall, if axis `taps` is within a window.
  int64_t overlaps(int taps) const {
    const Size count = values.size(axis + taps);
    return count.is_constant() ? ceil_divide(count.constant_term() * steps[taps], steps[1 - taps])
                               : INT64_MAX;
  }

  /// Makes one axis of the first two. It does nothing and gives false if they overlap too much.
  bool add_windows() {
    if (std::min(overlaps(0), overlaps(1)) > most_overlaps) return false;
    if (overlaps(0) < overlaps(1)) {
      values = move_axis(values, axis, axis + 1);
      std::swap(steps[0], steps[1]);
    }
    const int64_t runs = overlaps(1);
    const int64_t unit = std::gcd(steps[0], steps[1]);
    const int64_t stride = steps[0] / unit;
    const Value windows =
        among_zeros(spaced(values, axis + 1, steps[1] / unit), axis + 1, 0, runs * stride);
    Value total;
    for (int64_t run = 0; run < runs; ++run) {
      const Value part = slice(windows, axis + 1, run * stride, stride);
      total = sum_of(total, pad(part, axis, run, runs - 1 - run, 0));
    }
    values = flatten(total, axis, axis + 2);
    steps.erase(steps.begin());
    steps[0] = unit;
    return true;
  }

  void scatter_into(const Size& length) {
    Builder& builder = values.builder();
    Value positions = builder.size(start);
    for (int i = 0; i < std::ssize(steps); ++i) {
      positions = unsqueeze(positions, -1) +
                  builder.iota(values.size(axis + i)) * static_cast<double>(steps[i]);
    }
    const Value updates = flatten(values, axis, axis + positions.rank());
    Shape shape = updates.shape();
    shape[axis] = length;
    values = scatter(broadcast_to(builder.literal(0, values.type()), shape),
                     broadcast_to(along_axis(positions, axis, updates.rank()), updates.shape()),
                     updates, axis, Reduction::sum);
    start = 0;
    steps = {1};
  }

  /// Leaves one axis, whose elements are neighbours in the operand from `start` on.
  void merge(const Size& length) {
    if (steps.empty()) {
      values = unsqueeze(values, axis);
      return;
    }
    make_steps_positive();
    if (steps.size() > 2 || (steps.size() == 2 && !add_windows())) scatter_into(length);
    values = spaced(values, axis, steps[0]);
  }
};

}  // namespace

void transpose_view(const Value& y, const Value& g, Adjoint& adjoint) {
  const View view = *y.node().as<View>();
  const Shape shape = y.operand(0).shape();
  if (product(y.shape()) == 0) return;

  // The axes that were broadcast come first, and the others in the order of their sources.
  const auto source_of = [&](int axis) {
    return view.axes[axis].step == 0 ? View::no_source : view.axes[axis].source;
  };
  Axes order = axis_range(0, y.rank());
  std::ranges::stable_sort(order, {}, source_of);
  Axes broadcast = order;
  std::erase_if(broadcast, [&](int axis) { return source_of(axis) != View::no_source; });
  Value values = permute(reduce(Reduction::sum, g, broadcast), order);
  for (size_t i = 0; i < broadcast.size(); ++i) values = squeeze(values, 0);

  std::optional<std::pair<int, Size>> outermost_range;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Walk walk{values, axis, view.start[axis], {}};
    for (const int own : order) {
      if (source_of(own) == axis) walk.steps.push_back(view.axes[own].step);
    }
    walk.merge(shape[axis]);
    const Size surplus = walk.values.size(axis) - shape[axis];
    if (walk.start == 0 && y.facts().is_known(equal(surplus, 0))) {
      values = slice(walk.values, axis, 0, shape[axis]);
    } else if (!outermost_range) {
      values = walk.values;
      outermost_range = {axis, walk.start};
    } else {
      values = among_zeros(walk.values, axis, walk.start, shape[axis]);
    }
  }
  if (!outermost_range) return adjoint.add(values);
  adjoint.add(values, outermost_range->first, outermost_range->second);
}

}  // namespace tenon::derive
