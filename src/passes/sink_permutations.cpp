// Layout propagation. A convolution is lowered between a permutation to channels-last and one
// back. Moving each permutation past the work that does not care about the order of axes brings it
// up to the next convolution's, and the two cancel.
#include <algorithm>

#include "ir/attention.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

/// For a view that reorders the axes of a computed tensor: result axis i is operand axis order[i].
std::optional<Axes> reordering(const Value& value) {
  const auto* view = value.node().as<View>();
  if (view == nullptr || value.is_constant() || std::ssize(view->start) != value.rank())
    return std::nullopt;
  // An axis of size 1 has no source, and may stand for any that is left over.
  Axes spare = axis_range(0, value.rank());
  for (const View::Axis& axis : view->axes) {
    if (axis.source != View::no_source && std::erase(spare, axis.source) == 0) return std::nullopt;
  }
  Axes order;
  auto next_spare = spare.begin();
  for (const View::Axis& axis : view->axes)
    order.push_back(axis.source == View::no_source ? *next_spare++ : axis.source);
  return std::ranges::is_sorted(order) ? std::nullopt : std::optional(order);
}

/// The primitive that does the same to operands whose axes were moved by `order`.
std::optional<Primitive> moved(const Site& site, const Axes& order) {
  using Moved = std::optional<Primitive>;
  return match(
      site.node.primitive, [](const Map& map) -> Moved { return map; },
      [&]<AnyOf<Concat, Resample> Kind>(const Kind& along) -> Moved {
        return Kind{order[along.axis]};
      },
      [&](const Gather& gather) {
        return site.operands[1].rank() == 1 ? Moved(Gather{order[gather.axis]}) : Moved();
      },
      [&](Reduce reduce) -> Moved {
        for (int& axis : reduce.axes) axis = order[axis];
        std::ranges::sort(reduce.axes);
        return reduce;
      },
      [](const AnySource auto&) { return Moved(); },
      [](const AnyOf<View, Reshape, MatMul, GatherElements, Scatter, PrefixScan, Sort, Loop, Conv,
                     Pool, Softmax, LayerNorm, Attention, Append, Forest, Result, Lookup, Recurrent,
                     RecurrentSweep, Segments, Region, Dequantise, IntegerConv, Translate,
                     BytePool> auto&) { return Moved(); });
}

/// For a reshape that only merges axes which are neighbours before the permutation too, as when an
/// image becomes a list of tokens.
Value merged_first(const Value& x, const Shape& shape) {
  const std::optional<Axes> order = reordering(x);
  if (!order) return {};
  Axes firsts;  // Where each axis of the result starts in the stored order.
  int axis = 0;
  for (const Size& wanted : shape) {
    if (axis == x.rank()) return {};
    firsts.push_back((*order)[axis]);
    for (Size size = x.size(axis++); size != wanted; size = size * x.size(axis++)) {
      if (axis == x.rank() || (*order)[axis] != (*order)[axis - 1] + 1) return {};
    }
  }
  if (axis != x.rank()) return {};
  Axes places;
  Shape stored(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    places.push_back(static_cast<int>(
        std::ranges::count_if(firsts, [&](int first) { return first < firsts[i]; })));
    stored[places.back()] = shape[i];
  }
  return permute(reshape(permute(x, inverse_of(*order)), stored), places);
}

Value sink(const Site& site) {
  if (site.operands.empty() || site.node.is_constant() || is_growing_state(site.old, site.id()))
    return {};
  if (site.node.is<Reshape>()) return merged_first(site.operands[0], site.node.type.shape);
  const Shape& shape = site.node.type.shape;
  // In other primitives only operand 0 is permuted: the rest are indices and weights.
  const bool moves_all = site.node.is<Map>() || site.node.is<Concat>();
  const size_t count = moves_all ? site.operands.size() : 1;
  std::optional<Axes> order;
  for (size_t i = 0; i < count && !order; ++i) {
    if (!site.node.is<Map>() || site.operands[i].shape() == shape)
      order = reordering(site.operands[i]);
  }
  const auto primitive = order ? moved(site, *order) : std::nullopt;
  if (!order || !primitive) return {};

  const Axes inverse = inverse_of(*order);
  Shape stored;
  for (const int axis : inverse) stored.push_back(shape[axis]);
  Values operands = site.operands;
  for (size_t i = 0; i < count; ++i) operands[i] = permute(operands[i], inverse);
  return permute(site.builder.add(*primitive, operands, {site.node.type.element, stored}), *order);
}

}  // namespace

Graph sink_permutations(const Graph& graph, Facts& facts, const Target& /*target*/) {
  return rewrite(graph, facts, [](const Site& site) { return sink(site); });
}

}  // namespace tenon::passes
