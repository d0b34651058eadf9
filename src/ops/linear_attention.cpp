// Recurrent attention, whose state is one matrix for each head.
#include "ir/loops.hpp"
#include "ops/heads.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// Each head of x[batch, tokens, heads, width] becomes several neighbours.
Value repeat_heads(const Value& x, const Size& heads) {
  const Shape shape{x.size(0), x.size(1), x.size(2), floor_divide(heads, x.size(2)), x.size(3)};
  return flatten(broadcast_to(unsqueeze(x, 3), shape), 2, 4);
}

Results linear_attention(Node& node) {
  const int rule = node.choice<int>("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule <= 1;
  const bool corrects = rule % 2 == 0;
  if (node.has_input(4) != decays || node.has_input(5) != corrects)
    fail_invalid("its inputs decay and beta do not suit its update_rule");
  const int64_t query_heads = head_count(node, "q_num_heads");
  const int64_t key_heads = head_count(node, "kv_num_heads");
  const bool counts_values = node.attribute("v_num_heads", 0) != 0;
  const int64_t heads = counts_values ? head_count(node, "v_num_heads") : key_heads;
  if (counts_values ? query_heads != key_heads || heads % key_heads != 0
                    : query_heads % key_heads != 0)
    fail_invalid("it cannot have {}, {} and {} heads of queries, keys and values", query_heads,
                 key_heads, heads);

  const Size batch = node.input(0).size(0);
  const Size tokens = node.input(0).size(1);
  const auto input = [&](int position, int64_t count) {
    const Value x = cast(node.input(position), ElementType::float32);
    return split_heads(with_shape(x, {batch, tokens, x.size(-1)}), count);
  };
  const Value q = repeat_heads(input(0, query_heads), std::max(query_heads, heads));
  const Value k = repeat_heads(input(1, key_heads), heads);
  const Value v = input(2, heads);
  const Shape state_shape{batch, heads, k.size(3), v.size(3)};
  const Value past =
      node.has_input(3)
          ? with_shape(node.input(3), state_shape)
          : broadcast_to(node.builder().literal(0, node.input(0).type()), state_shape);
  const Value zero = node.builder().literal(0, node.input(0).type());
  if (!node.facts().decide(less(0, tokens), true)) {
    return Values{broadcast_to(zero, {batch, 0, q.size(2) * v.size(3)}), past,
                  slice(unsqueeze(past, 1), 1, 0, 0)};
  }

  Trip trip;
  const auto at_token = [&](const Value& x) { return trip.add_sequence(move_axis(x, 1, 0)); };
  Value state = trip.add_state(cast(past, ElementType::float32));
  const Value key = at_token(k);
  Value update = unsqueeze(at_token(v), 2);
  if (decays)
    state = state * broadcast_operand(unsqueeze(at_token(exp(input(4, heads))), 3), state_shape);
  if (corrects) {
    const Value beta =
        at_token(broadcast_operand(flatten(input(5, 1), 2, 4), {batch, tokens, heads}));
    update = unsqueeze(unsqueeze(beta, 2), 3) * (update - matmul(unsqueeze(key, 2), state));
  }
  state = state + unsqueeze(key, 3) * update;
  const Value queries = unflatten(at_token(q), 1, {heads, floor_divide(q.size(2), Size(heads))});
  trip.results = {state, flatten(matmul(queries, state), 1, 4)};
  if (node.has_output(2)) trip.results.push_back(state);

  Values results = repeat(tokens, trip);
  const Value output = cast(move_axis(results[1], 0, 1) * scale_of(node, q), zero.type());
  if (node.has_output(2)) results[2] = cast(move_axis(results[2], 0, 1), past.type());
  results[1] = cast(results[0], past.type());
  results[0] = output;
  return results;
}

}  // namespace

Operators linear_attention_operators() { return {{"LinearAttention", 27, linear_attention}}; }

}  // namespace tenon::ops
