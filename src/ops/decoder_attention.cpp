// ONNX Runtime's attention operators, which its exporters and optimisers write.
#include "ops/heads.hpp"
#include "ops/quantisation.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// Each is [batch, sequence, heads, width].
struct Projections {
  Value q;
  Value k;
  Value v;
};

void refuse_input(const Node& node, int position, const char* name) {
  if (node.has_input(position)) fail_unsupported("its input {} is unsupported", name);
}

/// A bias[batch or 1, heads or 1, queries, keys], for scores in groups. Keys beyond it are unseen.
Value grouped_bias(const Value& bias, const Value& q, const Value& k) {
  if (bias.rank() != 4) fail_invalid("its attention_bias has {} axes, not 4", bias.rank());
  const Value whole = pad(bias, 3, 0, k.size(2) - bias.size(3), 0);
  return in_groups(broadcast_operand(whole, {q.size(0), q.size(2), q.size(1), k.size(2)}),
                   k.size(1));
}

/// For q[batch, queries, heads, width], and k and v with their heads first. A sink is one more
/// logit for each head, which has no value.
Value attend(const Node& node, const Value& q, const Value& k, const Value& v,
             const Scoring& scoring, const Value& sinks = {}) {
  const Value queries = in_groups(swap_heads(q), k.size(1));
  const Value keys = transpose(unsqueeze(k, 2));
  if (!sinks)
    return merge_heads(attention(queries, keys, unsqueeze(v, 2), scale_of(node, q), scoring));
  const Value logits = attention_logits(queries, keys, scale_of(node, q), scoring);
  Shape column = logits.shape();
  column.back() = 1;
  const Value extra = broadcast_to(in_groups(along_axis(sinks, 1, 4), k.size(1)), column);
  return merge_heads(
      matmul(slice(softmax(concat({logits, extra}, -1), -1), -1, 0, k.size(2)), unsqueeze(v, 2)));
}

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const Node& node)
      : node_(node),
        builder_(node.builder()),
        tokens_(node.input(0).size(1)),
        total_(node.size(6)),
        window_(std::clamp<int64_t>(node.attribute("local_window_size", -1), 0, INT32_MAX)),
        lengths_(reshape(cast(node.input(5), ElementType::int64), {node.input(0).size(0)}) + 1),
        // A first prompt may be padded on the right. In a later step a negative start is an error.
        starts_(maximum(lengths_ - builder_.size(tokens_),
                        builder_.size(-minimum(total_ - tokens_, 1)))) {
    if (!node.facts().require(at_most(tokens_, total_))) {
      fail_invalid(
          "it has {} new tokens, but its total_sequence_length, which is the length of the "
          "attention mask, is {}",
          node.facts().describe(tokens_), node.facts().describe(total_));
    }
  }

  Values results() const {
    const auto [q, k, v] = projections();
    if (node_.flag("sliding_window_cache") && !is_filling_window())
      return with_window_cache(q, k, v);
    const Value keys = extended(3, k);
    const Value values = extended(4, v);
    Scoring scoring = scoring_from(starts_, lengths_);
    if (node_.has_input(10)) scoring.mask = grouped_bias(node_.input(10), q, keys);
    return {attend(node_, q, keys, values, scoring, sinks()), keys, values};
  }

 private:
  Projections projections() const {
    const int64_t heads = head_count(node_, "num_heads");
    const int64_t key_heads = head_count(node_, "kv_num_heads");
    if (heads % key_heads != 0)
      fail_invalid("num_heads is {}, which is not a multiple of kv_num_heads, {}", heads,
                   key_heads);
    if (node_.has_input(1)) {
      return {rotated(normalised(split_heads(node_.input(0), heads), 14, "q_norm_epsilon")),
              rotated(normalised(split_heads(node_.input(1), key_heads), 15, "k_norm_epsilon")),
              split_heads(node_.input(2), key_heads)};
    }
    const Value all = split_heads(node_.input(0), heads + 2 * key_heads);
    Value both = slice(all, 2, 0, heads + key_heads);
    if (node_.has_input(14)) {
      both = concat({normalised(slice(all, 2, 0, heads), 14, "q_norm_epsilon"),
                     normalised(slice(all, 2, heads, key_heads), 15, "k_norm_epsilon")},
                    2);
    }
    const Values turned = split(rotated(both), 2, {heads, key_heads});
    return {turned[0], turned[1], slice(all, 2, heads + key_heads, key_heads)};
  }

  Value normalised(const Value& x, int scale, const char* epsilon) const {
    if (!node_.has_input(14) && !node_.has_input(15)) return x;
    return layer_norm(x, node_.input(scale), {},
                      node_.attribute(epsilon, node_.attribute("qk_norm_epsilon", 1e-6F)), false);
  }

  Value rotated(const Value& x) const {
    if (!node_.flag("do_rotary")) return x;
    Value positions = unsqueeze(starts_, 1) + builder_.iota(tokens_);
    if (node_.has_input(9)) {
      // A first prompt counts on from the first of the given positions.
      const Value given = with_shape(node_.input(9), positions.shape());
      positions = select(equal(builder_.size(total_ - tokens_), 0),
                         slice(slice(given, 0, 0, 1), 1, 0, 1) + positions, given);
    }
    return Rotation::at(positions, node_, 7, node_.flag("rotary_interleaved")).apply(x);
  }

  /// The cache grows by the new tokens, unless the caller has given it room for them.
  Value extended(int past, const Value& x) const {
    const Value rows = swap_heads(x);
    const Value cache = node_.has_input(past) ? node_.input(past) : slice(rows, 2, 0, 0);
    if (cache.rank() != 4) fail_invalid("its cache has {} axes, not 4", cache.rank());
    Size length = cache.size(2) + tokens_;
    if (!node_.facts().decide(equal(total_, length), true)) {
      length = cache.size(2);
      if (!node_.facts().decide(at_most(total_, length), true)) length = total_;
      if (!node_.facts().require(at_most(total_, cache.size(2) + tokens_))) {
        fail_invalid(
            "its total_sequence_length, which is the length of the attention mask, is {}, but it "
            "has {} cached tokens and {} new ones",
            node_.facts().describe(total_), node_.facts().describe(cache.size(2)),
            node_.facts().describe(tokens_));
      }
    }
    return append(cache, rows, along_axis(starts_, 0, 4), length);
  }

  Scoring scoring_from(const Value& starts, const Value& lengths) const {
    Value ends = along_axis(lengths, 0, 5);
    if (node_.flag("causal", true)) ends = minimum(ends, query_positions(starts, tokens_) + 1);
    return {.ends = ends, .settings = {window_, std::max(node_.attribute("softcap", 0.0F), 0.0F)}};
  }

  Value sinks() const {
    if (node_.has_input(11)) return node_.input(11);
    return node_.attribute("smooth_softmax", 0) == 1 ? builder_.literal(0, node_.input(0).type())
                                                     : Value();
  }

  /// ONNX Runtime needs a window's cache to have room for the window. Here it may also start empty,
  /// and then grows like any other until the window is full.
  bool is_filling_window() const {
    refuse_input(node_, 10, "attention_bias, with sliding_window_cache,");
    Facts& facts = node_.facts();
    const Size given = node_.input(3).size(2);
    if (window_ != 0 && !facts.decide(less(given, window_), true)) return false;
    if (window_ == 0 || !facts.require(equal(given + tokens_, total_))) {
      fail_invalid(
          "with sliding_window_cache, its cache needs room for its window of {} positions, or must "
          "hold just the {} earlier ones, but has {}",
          window_, facts.describe(total_ - tokens_), facts.describe(given));
    }
    return facts.decide(less(total_, window_), true);
  }

  /// Such a cache has a fixed size, and holds the latest positions from its first row on. Whenever
  /// it overflows, it drops all that the window no longer needs.
  Values with_window_cache(const Value& q, const Value& k, const Value& v) const {
    Facts& facts = node_.facts();
    const Size given = node_.input(3).size(2);
    // With room for two windows, the rows that are kept move once in a window's length. They do not
    // land on each other, so a run that fails later has still harmed none of them.
    const Size ample = 2 * window_;
    const Size room = facts.decide(less(given, window_), true) ? ample : given;
    const auto dropped = [&](const Value& count) {
      const Value step = builder_.size(room - window_ + 1);
      return maximum(count - builder_.size(window_), 0) / step * step;
    };
    const auto cache = [&](int past, const Value& x) {
      return with_shape(node_.input(past), {x.size(0), x.size(2), given, x.size(3)});
    };
    const auto attend_to = [&](const Value& keys, const Value& values, const Value& first) {
      return attend(node_, q, keys, values, scoring_from(starts_ - first, lengths_ - first),
                    sinks());
    };
    const Value before = dropped(starts_);
    const Value after = dropped(lengths_);
    const Value distance = along_axis(after - before, 0, 4);

    if (facts.decide(at_most(ample, given), false) && facts.decide(equal(tokens_, 1), false)) {
      const auto in_place = [&](int past, const Value& x) {
        const Value row = with_shape(swap_heads(x), {x.size(0), x.size(2), 1, x.size(3)});
        return slide_and_append(cache(past, x), distance, row, along_axis(starts_ - after, 0, 4));
      };
      const Value keys = in_place(3, k);
      const Value values = in_place(4, v);
      return {attend_to(keys, values, after), keys, values};
    }

    // The first of several tokens may need rows that the last one drops.
    const auto staged = [&](int past, const Value& x) {
      return append(cache(past, x), swap_heads(x), along_axis(starts_ - before, 0, 4),
                    given + tokens_);
    };
    const Value rows =
        minimum(distance + unsqueeze(builder_.iota(room), 1), builder_.size(given + tokens_ - 1));
    const auto kept = [&](const Value& all) {
      return gather_elements(all, broadcast_to(rows, {all.size(0), all.size(1), room, all.size(3)}),
                             2);
    };
    const Value keys = staged(3, k);
    const Value values = staged(4, v);
    return {attend_to(keys, values, before), kept(keys), kept(values)};
  }

  const Node& node_;
  Builder& builder_;
  Size tokens_;
  Size total_;
  int64_t window_;
  Value lengths_;  // Of each sequence, with its new tokens.
  Value starts_;   // The position of each sequence's first new token.
};

Results group_query_attention(Node& node) {
  refuse_input(node, 12, "k_scale");
  refuse_input(node, 13, "v_scale");
  refuse_input(node, 16, "query_seqlens");
  if (node.has_output(3)) fail_unsupported("its output output_qk is unsupported");
  return GroupQueryAttention(node).results();
}

Projections multi_head_projections(const Node& node) {
  const int64_t heads = head_count(node, "num_heads");
  const auto part = [&](int input, int position) {
    return element(node.input(input), 3, position);
  };
  const auto with_heads = [&](int input) {
    return node.input(input).rank() == 4 ? swap_heads(node.input(input))
                                         : split_heads(node.input(input), heads);
  };
  Projections x = node.input(0).rank() == 5 ? Projections{part(0, 0), part(0, 1), part(0, 2)}
                  : node.input(1).rank() == 5
                      ? Projections{with_heads(0), part(1, 0), part(1, 1)}
                      : Projections{with_heads(0), with_heads(1), with_heads(2)};
  if (!node.has_input(3)) return x;
  const Values biases =
      split(node.input(3), 0, {x.q.size(3) * heads, x.k.size(3) * heads, x.v.size(3) * heads});
  const auto shifted = [&](const Value& y, int position) {
    return y + reshape(biases[position], {heads, y.size(3)});
  };
  // Keys that have their heads first come from a cache, and have their bias already.
  if (node.has_input(1) && node.input(1).rank() == 4) return {shifted(x.q, 0), x.k, x.v};
  return {shifted(x.q, 0), shifted(x.k, 1), shifted(x.v, 2)};
}

/// Which keys count, as [batch, 1, queries or 1, keys].
Value unpadded_keys(const Value& mask, const Value& k) {
  if (mask.rank() > 1) return unsqueeze(mask.rank() == 2 ? unsqueeze(mask, 1) : mask, 1) > 0;
  const Size batch = k.size(0);
  const Value positions = mask.builder().iota(k.size(2), mask.type());
  if (mask.facts().decide(equal(mask.size(0), batch), true))
    return positions < along_axis(mask, 0, 4);
  if (!mask.facts().require(equal(mask.size(0), batch * 2)))
    fail_unsupported("a key_padding_mask of lengths and offsets is unsupported");
  const Values ends_and_starts = split(mask, 0, {batch, batch});
  return logical_and(positions < along_axis(ends_and_starts[0], 0, 4),
                     positions >= along_axis(ends_and_starts[1], 0, 4));
}

/// k and v have their heads first, and their past. The mask and the bias may be empty.
Value attend_unpadded(const Node& node, const Value& q, const Value& k, const Value& v,
                      const Value& mask, Value bias) {
  Builder& builder = node.builder();
  Scoring scoring;
  if (mask) {
    const Value filter = select(unpadded_keys(mask, k), builder.literal(0, k.type()),
                                node.attribute("mask_filter_value", -10000.0F));
    bias = bias ? bias + filter : filter;
  }
  if (bias)
    scoring.mask =
        grouped_bias(with_shape(bias, {bias.size(0), bias.size(1), bias.size(2), k.size(2)}), q, k);
  if (node.flag("unidirectional"))
    scoring.ends = query_positions(builder.size(k.size(2) - q.size(1)), q.size(1)) + 1;
  return attend(node, q, k, v, scoring);
}

Results multi_head_attention(Node& node) {
  refuse_input(node, 8, "past_sequence_length");
  refuse_input(node, 9, "cache_indirection");
  if (node.has_output(3)) fail_unsupported("its output qk is unsupported");
  const Projections x = multi_head_projections(node);
  const auto with_past = [&](int past, const Value& y) {
    return node.has_input(past) ? concat({node.input(past), swap_heads(y)}, 2) : swap_heads(y);
  };
  const Value k = with_past(6, x.k);
  const Value v = with_past(7, x.v);
  return Values{attend_unpadded(node, x.q, k, v, node.optional_input(4), node.optional_input(5)), k,
                v};
}

/// From the queries, keys and values side by side. The past holds the keys and the values, stacked.
Values attend_packed(const Node& node, const Value& packed, const Value& mask, const Value& past,
                     const Value& bias) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (node.flag(name)) fail_unsupported("{} is unsupported", name);
  }
  if (mask && mask.rank() > 3) fail_unsupported("a mask of 4 axes is unsupported");
  const auto given = node.attribute<std::vector<int64_t>>("qkv_hidden_sizes", {});
  if (!given.empty() && given.size() != 3)
    fail_invalid("qkv_hidden_sizes has {} values, not 3", given.size());
  const Values parts = split(packed, -1,
                             given.empty() ? Shape(3, floor_divide(packed.size(-1), Size(3)))
                                           : Shape(given.begin(), given.end()));
  const int64_t heads = head_count(node, "num_heads");
  const auto with_past = [&](int position) {
    const Value y = swap_heads(split_heads(parts[position + 1], heads));
    return past ? concat({element(past, 0, position), y}, 2) : y;
  };
  const Value k = with_past(0);
  const Value v = with_past(1);
  Values results{attend_unpadded(node, split_heads(parts[0], heads), k, v, mask, bias)};
  if (node.has_output(1)) results.push_back(concat({unsqueeze(k, 0), unsqueeze(v, 0)}, 0));
  return results;
}

Results packed_attention(Node& node) {
  return attend_packed(node, matmul(node.input(0), node.input(1), node.optional_input(2)),
                       node.optional_input(3), node.optional_input(4), node.optional_input(5));
}

Results quantised_attention(Node& node) {
  Value weights = cast(node.input(1), ElementType::float32);
  if (node.has_input(7)) weights = weights - cast(node.input(7), weights.type());
  weights = weights * cast(node.input(4), weights.type());
  const Value product =
      cast(matmul(dequantised_input(node, 0, 3, 6), weights), node.input(2).type());
  return attend_packed(node, product + node.input(2), node.optional_input(5),
                       node.optional_input(8), {});
}

}  // namespace

Operators decoder_attention_operators() {
  constexpr const char* packed = "No `do_rotary`, shared cache buffer or mask of 4 axes";
  return {
      of_microsoft("Attention", packed_attention, packed),
      of_microsoft("QAttention", quantised_attention, packed),
      of_microsoft("GroupQueryAttention", group_query_attention,
                   "No quantised cache, `query_seqlens` or `output_qk`"),
      of_microsoft("MultiHeadAttention", multi_head_attention,
                   "No shared cache buffer, `cache_indirection` or `qk`"),
  };
}

}  // namespace tenon::ops
