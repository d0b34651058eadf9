// Attention and rotary position embeddings.
#include <limits>

#include "ops/heads.hpp"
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
  return swap_heads(split_heads(x, head_count(node, count_name)));
}

/// The values and a float mask may have other types than the queries.
ElementType type_of_scores(const Node& node) {
  const ElementType type = common_type(node.input(0).type(), node.input(2).type());
  if (!node.has_input(3) || node.input(3).type() == ElementType::boolean) return type;
  const ElementType mask = node.input(3).type();
  return common_type(type, is_float(mask) ? mask : ElementType::float32);
}

/// The given mask as what is added to the scores, for [batch, heads, queries, keys]. It may be
/// empty.
Value mask_of(const Node& node, const Value& q, const Size& keys) {
  if (!node.has_input(3)) return {};
  Value mask = with_rank(node.input(3), 4);
  mask = mask.type() == ElementType::boolean
             ? select(mask, node.builder().literal(0, q.type()), minus_infinity)
             : cast(mask, q.type());
  // A short mask hides the rest of the keys. Opset 23 broadcasts a single column instead.
  if ((node.opset() >= 24 || mask.size(3) != 1) &&
      node.facts().decide(less(mask.size(3), keys), false))
    mask = pad(mask, 3, 0, keys - mask.size(3), minus_infinity);
  return broadcast_operand(mask, {q.size(0), q.size(1), q.size(2), keys});
}

/// For scores[batch, key heads, group, queries, keys].
Scoring scoring_of(const Node& node, const Value& q, const Value& k) {
  Builder& builder = node.builder();
  Scoring scoring{.mask = mask_of(node, q, k.size(2))};
  if (scoring.mask) scoring.mask = in_groups(scoring.mask, k.size(1));
  scoring.settings.cap = std::max(node.attribute("softcap", 0.0F), 0.0F);

  Value starts = builder.size(node.has_input(4) ? node.input(4).size(2) : 0);
  if (node.has_input(6) && !node.has_input(4)) starts = node.input(6) - builder.size(q.size(2));
  const Value positions = query_positions(starts, q.size(2));
  const int64_t left = std::min<int64_t>(node.attribute("left_window_size", -1), INT32_MAX);
  const int64_t right = node.flag("is_causal")
                            ? 0
                            : std::min<int64_t>(node.attribute("right_window_size", -1), INT32_MAX);
  if (right >= 0) scoring.ends = positions + builder.size(right + 1);
  if (node.has_input(6)) {
    const Value lengths = along_axis(node.input(6), 0, 5);
    scoring.ends = scoring.ends ? minimum(scoring.ends, lengths) : lengths;
  }
  if (left < 0) return scoring;

  // A window counts back from a query's end, which is its own position only in this case.
  if (right == 0 && !node.has_input(6) &&
      node.facts().decide(equal(q.size(2), with_heads(node, 1, "kv_num_heads").size(2)), true)) {
    scoring.settings.window = left + 1;
  } else {
    const Value is_near = builder.iota(k.size(2)) >= positions - builder.size(left);
    scoring.mask =
        select(is_near, scoring.mask ? scoring.mask : builder.literal(0, q.type()), minus_infinity);
  }
  return scoring;
}

/// A query whose keys are all hidden gives zeros.
Value zero_where_hidden(const Value& x, const Scoring& scoring, const Size& keys) {
  if (!scoring.mask) return scoring.ends ? select(scoring.ends <= 0, 0, x) : x;
  const Value seen = hide_unseen_keys(scoring.mask, keys, scoring);
  return select(equal(reduce(Reduction::maximum, seen, {-1}), minus_infinity), 0, x);
}

Results attention_operator(Node& node) {
  const Value heads = cast(with_heads(node, 0, "q_num_heads"), type_of_scores(node));
  const auto with_past = [&](int position, int past) {
    const Value x = with_heads(node, position, "kv_num_heads");
    return node.has_input(past) ? concat({node.input(past), x}, 2) : x;
  };
  const Value k = with_past(1, 4);
  const Value v = with_past(2, 5);
  const Value scale = node.has_attribute("scale")
                          ? node.builder().literal(node.attribute<float>("scale"), heads.type())
                          : scale_of(node, heads);
  const Scoring scoring = scoring_of(node, heads, k);

  const Value q = in_groups(heads, k.size(1));
  const Value keys = transpose(unsqueeze(cast(k, q.type()), 2));
  const Value values = unsqueeze(cast(v, q.type()), 2);
  const auto ungrouped = [&](const Value& x) {
    return cast(flatten(x, 1, 3), node.input(0).type());
  };
  const auto result = [&](const Value& y) {
    return node.input(0).rank() == 4 ? ungrouped(y) : cast(merge_heads(y), node.input(0).type());
  };
  if (!node.has_output(3)) {
    const Value y = attention(q, keys, values, scale, scoring);
    return Values{result(scoring.mask ? zero_where_hidden(y, scoring, k.size(2)) : y), k, v};
  }
  const Value logits = attention_logits(q, keys, scale, scoring);
  const Value weights = zero_where_hidden(softmax(logits, -1), scoring, k.size(2));
  const std::array steps{attention_logits(q, keys, scale, {}),
                         attention_logits(q, keys, scale, {.settings = scoring.settings}), logits,
                         weights};
  return Values{result(matmul(weights, values)), k, v,
                ungrouped(steps[node.numbered_choice("qk_matmul_output_mode", 0, 3)])};
}

/// Input 0 has its heads before its sequence if it has four axes.
Value rotated_input(const Node& node, const Rotation& rotation, const Size& heads) {
  const Value x = node.input(0);
  if (x.rank() == 4) return swap_heads(rotation.apply(swap_heads(x)));
  return flatten(rotation.apply(split_heads(x, heads)), 2, 4);
}

Results rotary_embedding(Node& node) {
  const bool is_interleaved = node.flag("interleaved");
  Rotation rotation{node.input(1), node.input(2), is_interleaved};
  if (node.has_input(3))
    rotation = Rotation::at(with_rank(node.input(3), 2), node, 1, is_interleaved);
  const Value x = with_heads(node, 0, "num_heads");
  const int64_t given = node.attribute("rotary_embedding_dim", 0);
  const Size pairs = floor_divide(given == 0 ? x.size(3) : given, Size(2));
  for (Value* table : {&rotation.cosines, &rotation.sines}) {
    const Value rows = broadcast_operand(*table, {x.size(0), x.size(2), pairs});
    *table = broadcast_to(rows, {rows.size(0), rows.size(1), pairs});
  }
  return rotated_input(node, rotation, x.size(1));
}

Results microsoft_rotary_embedding(Node& node) {
  if (node.flag("is_packed_batching")) fail_unsupported("is_packed_batching is unsupported");
  const Value x = node.input(0);
  Value positions = node.input(1);
  // A single position is that of the first token.
  if (positions.rank() < 2)
    positions =
        reshape(cast(positions, ElementType::int64), {1, 1}) + node.builder().iota(x.size(-2));
  Rotation rotation = Rotation::at(positions, node, 2, node.flag("interleaved"));
  if (const int64_t given = node.attribute("rotary_embedding_dim", 0); given != 0) {
    for (Value* table : {&rotation.cosines, &rotation.sines})
      *table = slice(*table, -1, 0, given / 2);
  }
  if (rotation.cosines.size(-1) == 0) fail_invalid("its tables of angles are empty");
  const bool counts_heads = node.attribute("num_heads", 0) != 0;
  return rotated_input(node, rotation,
                       counts_heads ? head_count(node, "num_heads")
                                    : floor_divide(x.size(-1), rotation.cosines.size(-1) * 2));
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", 23, attention_operator},
      {"RotaryEmbedding", 23, rotary_embedding},
      of_microsoft("RotaryEmbedding", microsoft_rotary_embedding, "No `is_packed_batching`"),
  };
}

}  // namespace tenon::ops
