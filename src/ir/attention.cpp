#include "ir/attention.hpp"

#include <limits>

namespace tenon::ir {

Shape with_matrix(Shape shape, const Size& rows, const Size& columns) {
  shape[shape.size() - 2] = rows;
  shape.back() = columns;
  return shape;
}

Value attention(const Value& q, const Value& k, const Value& v, Operand scale,
                const Scoring& scoring) {
  Builder& builder = q.builder();
  // The two products are built only to check and broadcast the shapes; they become dead nodes.
  const Value scores = matmul(with_rank(q, std::max({q.rank(), k.rank(), v.rank()})), k);
  const Value result = matmul(scores, v);
  const auto fitted = [&](const Value& x, const Size& rows, const Size& columns) {
    return broadcast_operand(x, with_matrix(result.shape(), rows, columns));
  };
  const Size queries = result.size(-2);
  const Size keys = result.operand(0).size(-1);
  const Size depth = scores.operand(0).size(-1);
  Values operands{
      fitted(q, queries, depth), fitted(k, depth, keys), result.operand(1),
      reshape(scale.like(q), {}),
      fitted(scoring.mask ? scoring.mask : builder.literal(0, q.type()), queries, keys)};
  require_floats(operands);
  if (scoring.ends) {
    const Value ends = fitted(cast(scoring.ends, ElementType::int64), queries, 1);
    operands.push_back(cast(minimum(maximum(ends, 0), builder.size(keys)), ElementType::int32));
  }
  return builder.add(scoring.settings, operands, result.node().type);
}

Value attention_logits(const Value& q, const Value& k, const Value& scale, const Scoring& scoring) {
  const float cap = scoring.settings.cap;
  Value logits = matmul(q, k) * scale;
  if (cap != 0) logits = cap * call(Function::tanh, {logits / cap});
  return hide_unseen_keys(scoring.mask ? logits + scoring.mask : logits, k.size(-1), scoring);
}

Value hide_unseen_keys(const Value& logits, const Size& keys, const Scoring& scoring) {
  if (!scoring.ends) return logits;
  Builder& builder = logits.builder();
  const Value ahead = builder.iota(keys) - cast(scoring.ends, ElementType::int64);
  Value is_seen = ahead < 0;
  if (scoring.settings.window != 0)
    is_seen = logical_and(is_seen, ahead >= builder.size(-scoring.settings.window));
  return select(is_seen, logits, -std::numeric_limits<double>::infinity());
}

Value decompose_attention(const Attention& settings, const Values& operands) {
  const Value& q = operands[0];
  const Value ends = operands.size() > Attention::ends_operand ? operands.back() : Value();
  const Value logits =
      attention_logits(q, cast(operands[1], q.type()), operands[3], {operands[4], ends, settings});
  Value weights = softmax(ends ? select(equal(ends, 0), 0, logits) : logits, -1);
  if (settings.drops_nan) weights = select(equal(weights, weights), weights, 0);
  const Value result = matmul(weights, cast(operands[2], q.type()));
  return ends ? select(equal(ends, 0), 0, result) : result;
}

Value append(const Value& x, const Value& rows, const Value& starts, const Size& length) {
  if (x.type() != rows.type())
    fail_invalid("its cache holds {}, but its input {}", x.type(), rows.type());
  const Shape shape = with_matrix(rows.shape(), length, rows.size(-1));
  return x.builder().add(
      Append{},
      {with_shape(x, with_matrix(shape, x.size(-2), shape.back())), rows,
       broadcast_operand(starts, with_matrix(shape, 1, 1)), x.builder().size(length)},
      {x.type(), shape});
}

Value slide_and_append(const Value& x, const Value& dropped, const Value& row,
                       const Value& starts) {
  const Value plain = append(x, row, starts, x.size(-2));
  return x.builder().add(Append{},
                         {plain.operand(0), plain.operand(1), plain.operand(2), plain.operand(3),
                          broadcast_operand(dropped, with_matrix(plain.shape(), 1, 1))},
                         {x.type(), plain.shape()});
}

Value decompose_append(const Values& operands, const Shape& shape) {
  const ElementType type = operands[0].type();
  Value x = is_float(type) && bit_width(type) < 32 ? cast(operands[0], ElementType::float32)
                                                   : operands[0];
  const Value rows = cast(operands[1], x.type());
  const Value& starts = operands[2];
  if (operands.size() > Append::dropped_operand) {
    const Value own = unsqueeze(x.builder().iota(x.size(-2)), 1);
    x = gather_elements(x, broadcast_to(select(own < starts, own + operands.back(), own), shape),
                        -2);
  }
  // A Scatter would count a negative position from the end.
  const Value first = select(starts < 0, starts - operands[3], starts);
  const Value positions = first + unsqueeze(x.builder().iota(rows.size(-2)), 1);
  const Value grown = pad(x, -2, 0, shape[shape.size() - 2] - x.size(-2), 0);
  return cast(scatter(grown, broadcast_to(positions, rows.shape()), rows, -2), type);
}

std::optional<Extension> as_extension(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (!node.is<Append>() && !node.is<Concat>()) return std::nullopt;
  const int axis =
      node.is<Concat>() ? node.as<Concat>()->axis : static_cast<int>(node.type.shape.size()) - 2;
  const NodeId first = node.operands[0];
  if (!graph[first].is<Input>() ||
      (node.is<Concat>() && graph[first].type.shape[axis].is_constant()))
    return std::nullopt;
  return Extension{first, axis};
}

bool is_growing_state(const Graph& graph, NodeId id) {
  return as_extension(graph, id) && std::ranges::count(graph.outputs, id) == 1;
}

}  // namespace tenon::ir
