// What the attention operators share: tensors with heads, and rotary position embeddings.
#pragma once

#include "ir/attention.hpp"
#include "ops/node.hpp"

namespace tenon::ops {

/// An attribute that counts heads, which must be positive.
int64_t head_count(const Node& node, const char* name);

/// x[batch, sequence, heads * width] as [batch, sequence, heads, width].
Value split_heads(const Value& x, const Size& heads);
/// Exchanges the axes of the sequence and of the heads.
inline Value swap_heads(const Value& x) { return move_axis(x, 2, 1); }
/// x[batch, heads..., sequence, width] as [batch, sequence, heads * width].
Value merge_heads(const Value& x);

/// x[batch, heads, ...] as [batch, key heads, the heads that share one, ...]. An axis of one head
/// is left to be broadcast.
Value in_groups(const Value& x, const Size& key_heads);

/// The attribute "scale", or 1 / sqrt(q's width) if that is missing or zero.
Value scale_of(const Node& node, const Value& q);

/// The position of each query, as [batch or 1, 1, 1, queries, 1]. `starts` has each sequence's
/// first.
Value query_positions(const Value& starts, const Size& queries);

/// The angles of a rotary embedding, as [batch or 1, sequence, pairs].
struct Rotation {
  Value cosines;
  Value sines;
  /// Whether the two parts of a pair are neighbours, and not `pairs` apart.
  bool is_interleaved;

  /// From the tables in the node's inputs `first_table` and the next, at positions[batch or 1,
  /// sequence]. A position outside the tables is an error.
  static Rotation at(const Value& positions, const Node& node, int first_table,
                     bool is_interleaved);

  /// Turns the first pairs of x[batch, sequence, heads, width], and leaves any others.
  Value apply(const Value& x) const;
};

}  // namespace tenon::ops
