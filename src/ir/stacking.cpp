#include "ir/stacking.hpp"

#include "ir/loops.hpp"

namespace tenon::ir {
namespace {

// A loop holds one trip's values at a time, and stacks hold them all. This bounds a stack for each
// sample, so that it fits the second-level cache, and the stack of a generated header.
constexpr int64_t most_stacked_elements = 1 << 15;

/// The primitive that does the same to operands with one more axis in front.
std::optional<Primitive> on_stacks(const Primitive& primitive) {
  using Lifted = std::optional<Primitive>;
  return match(
      primitive,
      [](const AnyOf<Map, Reshape, MatMul, Softmax> auto& same) -> Lifted { return same; },
      [](View view) -> Lifted {
        for (View::Axis& axis : view.axes) axis.source += axis.source == View::no_source ? 0 : 1;
        view.start.insert(view.start.begin(), 0);
        view.axes.insert(view.axes.begin(), {0});
        return view;
      },
      [](Reduce reduce) -> Lifted {
        for (int& axis : reduce.axes) ++axis;
        return reduce;
      },
      []<AnyOf<Concat, GatherElements, Scatter, PrefixScan, Sort> Kind>(Kind along) -> Lifted {
        ++along.axis;
        return along;
      },
      [](const AnySource auto&) { return Lifted(); },
      [](const AnyOf<Gather, Loop, Result, Conv, Pool, LayerNorm, Attention, Append, Resample,
                     Forest, Lookup, Recurrent, RecurrentSweep, Segments, Region, Dequantise,
                     IntegerConv, Translate, BytePool> auto&) { return Lifted(); });
}

bool stays_small(const Shape& shape, int64_t trips) {
  auto count = static_cast<double>(trips);
  for (const Size& size : shape)
    count *= size.is_constant() ? static_cast<double>(size.constant_term()) : 1;
  return count <= most_stacked_elements && shape.size() < max_rank;
}

}  // namespace

std::optional<Values> run_on_stacks(Builder& builder, const Loop& loop, const Values& operands) {
  if (!loop.trips.is_constant()) return std::nullopt;
  const Graph& body = *loop.body;
  Values values;
  std::vector<bool> varies;
  const auto stack_of = [&](NodeId id, bool may_broadcast) {
    if (varies[id]) return values[id];
    const Value one = unsqueeze(values[id], 0);
    return may_broadcast ? one : broadcast_to(one, stacked(body[id].type, loop.trips).shape);
  };
  const std::string own_name = builder.name();
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& node = body[id];
    if (const auto* input = node.as<Input>()) {
      values.push_back(operands[input->position]);
      varies.push_back(loop.is_sequence(input->position));
      continue;
    }
    varies.push_back(!node.is_constant());
    if (node.is_constant()) {
      values.push_back(builder.copy(body, id));
      continue;
    }
    const std::optional<Primitive> lifted = on_stacks(node.primitive);
    if (!lifted || !stays_small(node.type.shape, loop.trips.constant_term())) return std::nullopt;
    Values stacks;
    for (const NodeId operand : node.operands)
      stacks.push_back(stack_of(operand, node.is<Map>() || node.is<MatMul>()));
    builder.set_name(node.name);
    values.push_back(builder.add(*lifted, stacks, stacked(node.type, loop.trips)));
    builder.set_name(own_name);
  }
  Values results;
  for (const NodeId output : body.outputs) results.push_back(stack_of(output, false));
  return results;
}

}  // namespace tenon::ir
