// The composites of a transformer's attention and its cache of keys and values.
#pragma once

#include "ir/composites.hpp"

namespace tenon::ir {

/// The shape of a stack of products, with the sizes of one matrix.
Shape with_matrix(Shape shape, const Size& rows, const Size& columns);

/// What becomes of the scaled scores before their softmax. ir::Attention has the details.
struct Scoring {
  Value mask{};  ///< Empty for none.
  Value ends{};  ///< Any integers, or empty if every query sees every key.
  Attention settings{};
};

Value attention(const Value& q, const Value& k, const Value& v, Operand scale,
                const Scoring& scoring);
/// What the softmax is taken of, in primitives. A key that a query does not see gives -infinity.
Value attention_logits(const Value& q, const Value& k, const Value& scale, const Scoring& scoring);
/// Only that last step.
Value hide_unseen_keys(const Value& logits, const Size& keys, const Scoring& scoring);

/// x[..., p, d], grown to `length`, with `rows` written from `starts` on.
Value append(const Value& x, const Value& rows, const Value& starts, const Size& length);
/// x[..., p, d], with the rows before `starts` taken from `dropped` further on, and then one `row`.
Value slide_and_append(const Value& x, const Value& dropped, const Value& row, const Value& starts);

Value decompose_attention(const Attention& settings, const Values& operands);
Value decompose_append(const Values& operands, const Shape& shape);

/// A graph's input, of which a node is a longer copy.
struct Extension {
  NodeId input;
  int axis;
};
/// If the node is an Append to an input, or a Concat that starts with one of no fixed length. As a
/// graph's output, such a node is a state that can grow in place.
std::optional<Extension> as_extension(const Graph& graph, NodeId id);
bool is_growing_state(const Graph& graph, NodeId id);

}  // namespace tenon::ir
