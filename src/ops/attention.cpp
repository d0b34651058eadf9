// Attention and rotary position embeddings.
#include <limits>
#include <utility>

#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// An input as [batch, heads, sequence, width]. With three axes, its last axis is heads * width.
Value with_heads(const Node& node, int position, const char* count_name) {
  const Value x = node.input(position);
  if (x.rank() == 4) return x;
  if (x.rank() != 3) fail_invalid("input {} has {} axes, not 3 or 4", position, x.rank());
  const Size heads = node.attribute<int64_t>(count_name);
  return move_axis(unflatten(x, 2, {heads, floor_divide(x.size(2), heads)}), 2, 1);
}

Value like_input(const Node& node, const Value& heads) {
  return node.input(0).rank() == 4 ? heads : flatten(move_axis(heads, 1, 2), 2, 4);
}

/// The values and a float mask may have other types than the queries.
ElementType type_of_scores(const Node& node) {
  const ElementType type = common_type(node.input(0).type(), node.input(2).type());
  if (!node.has_input(3) || node.input(3).type() == ElementType::boolean) return type;
  const ElementType mask = node.input(3).type();
  return common_type(type, is_float(mask) ? mask : ElementType::float32);
}

/// What is added to the scores, to broadcast over [batch, heads, queries, keys]. It may be empty.
Value bias_of(const Node& node, const Value& q, const Size& keys) {
  Builder& builder = node.builder();
  Value bias = node.optional_input(3);
  const auto allow = [&](const Value& allowed) {
    bias = select(allowed, bias ? bias : builder.literal(0, q.type()), minus_infinity);
  };
  if (bias && bias.type() == ElementType::boolean) allow(std::exchange(bias, Value()));
  if (bias) bias = cast(with_rank(bias, 4), q.type());
  // A short mask hides the rest of the keys. Opset 23 broadcasts a single column instead.
  if (bias && (node.opset() >= 24 || bias.size(3) != 1) &&
      node.facts().decide(less(bias.size(3), keys), false)) {
    bias = pad(bias, 3, 0, keys - bias.size(3), minus_infinity);
  }

  const Value key = builder.iota(keys);
  Value first_query = builder.size(node.has_input(4) ? node.input(4).size(2) : 0);
  if (node.has_input(6)) {
    const Value lengths = along_axis(node.input(6), 0, 4);
    allow(key < lengths);
    if (!node.has_input(4)) first_query = lengths - builder.size(q.size(2));
  }
  const Value ahead = key - (first_query + unsqueeze(builder.iota(q.size(2)), 1));
  if (node.flag("is_causal")) allow(ahead <= 0);
  if (const int64_t left = node.attribute("left_window_size", -1); left >= 0)
    allow(ahead >= builder.size(-left));
  if (const int64_t right = node.attribute("right_window_size", -1); right >= 0)
    allow(ahead <= builder.size(right));
  return bias;
}

Results attention_operator(Node& node) {
  const Value q = cast(with_heads(node, 0, "q_num_heads"), type_of_scores(node));
  const auto with_past = [&](int position, int past) {
    const Value x = with_heads(node, position, "kv_num_heads");
    return node.has_input(past) ? concat({node.input(past), x}, 2) : x;
  };
  const Value k = with_past(1, 4);
  const Value v = with_past(2, 5);
  const Value scale = node.has_attribute("scale")
                          ? node.builder().literal(node.attribute<float>("scale"), q.type())
                          : 1 / square_root(node.builder().size(q.size(3), q.type()));

  // Query heads that share a key head form a group, on an axis of its own.
  const bool has_groups = !node.facts().decide(equal(q.size(1), k.size(1)), true);
  const auto grouped = [&](const Value& x) {
    if (!has_groups) return x;
    if (x.size(1) == 1) return unsqueeze(x, 2);
    return unflatten(x, 1, {k.size(1), floor_divide(x.size(1), k.size(1))});
  };
  const auto ungrouped = [&](const Value& x) {
    return cast(has_groups ? flatten(x, 1, 3) : x, node.input(0).type());
  };
  Value bias = bias_of(node, q, k.size(2));
  if (bias) bias = grouped(broadcast_operand(bias, {q.size(0), q.size(1), q.size(2), k.size(2)}));
  const bool may_hide_all = node.has_input(3) || node.has_input(6) || node.opset() >= 25;
  const auto zero_where_hidden = [&](const Value& x) {
    if (!bias || !may_hide_all) return x;
    return select(equal(reduce(Reduction::maximum, bias, {-1}), minus_infinity), 0, x);
  };

  const Value keys = transpose(cast(grouped(k), q.type()));
  const Value values = cast(grouped(v), q.type());
  const float cap = node.attribute("softcap", 0.0F);
  if (cap <= 0 && !node.has_output(3)) {
    const Value y = zero_where_hidden(attention(grouped(q), keys, values, scale, bias));
    return Values{like_input(node, ungrouped(y)), k, v};
  }
  const Value scores = matmul(grouped(q), keys) * scale;
  const Value capped = cap > 0 ? cap * call(Function::tanh, {scores / cap}) : scores;
  const Value biased = bias ? capped + bias : capped;
  const Value weights = zero_where_hidden(softmax(biased, -1));
  const std::array steps{scores, capped, biased, weights};
  return Values{like_input(node, ungrouped(matmul(weights, values))), k, v,
                ungrouped(steps[node.numbered_choice("qk_matmul_output_mode", 0, 3)])};
}

Results rotary_embedding(Node& node) {
  const Value x = with_heads(node, 0, "num_heads");
  const int64_t given = node.attribute("rotary_embedding_dim", 0);
  const Size width = given == 0 ? x.size(3) : given;
  const Size half = floor_divide(width, Size(2));
  const auto table = [&](int position) {
    const Value cache = node.input(position);
    const Value rows = node.has_input(3) ? gather(cache, node.input(3), 0) : cache;
    return broadcast_operand(unsqueeze(with_rank(rows, 3), 1), {x.size(0), 1, x.size(2), half});
  };
  // The two parts of a pair are neighbours, or half the width apart.
  const bool is_interleaved = node.flag("interleaved");
  const int axis = is_interleaved ? 4 : 3;
  const Value pairs =
      unflatten(slice(x, 3, 0, width), 3, is_interleaved ? Shape{half, 2} : Shape{2, half});
  const Value a = element(pairs, axis, 0);
  const Value b = element(pairs, axis, 1);
  const Value turned = concat(
      {unsqueeze(table(1) * a - table(2) * b, axis), unsqueeze(table(2) * a + table(1) * b, axis)},
      axis);
  return like_input(node,
                    concat({flatten(turned, 3, 5), slice(x, 3, width, x.size(3) - width)}, 3));
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", 23, attention_operator},
      {"RotaryEmbedding", 23, rotary_embedding},
  };
}

}  // namespace tenon::ops
