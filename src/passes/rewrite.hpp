// The loop that every pass shares: rebuild a graph in order, and let a rule replace any node.
#pragma once

#include "base/build_subset.hpp"
#include "base/function_ref.hpp"
#include "ir/composites.hpp"
#include "passes/passes.hpp"

namespace tenon::passes {

using namespace ir;

/// A node of the old graph, with its operands in the new one.
struct Site {
  Builder& builder;
  const Graph& old;
  const Node& node;
  const Values& operands;
  const std::vector<int>& uses;
  /// What each earlier node of the old graph has become.
  const Values& moved;

  NodeId id() const { return static_cast<NodeId>(moved.size()); }
  /// Whether the value had at most one reader in the old graph, counting outputs as readers.
  bool is_private(const Value& value) const {
    return value.id() >= std::ssize(uses) || uses[value.id()] <= 1;
  }
  /// The node as it was.
  Value unchanged() const;
};

/// Returns the node's replacement, or an empty Value to keep it.
using Rule = FunctionRef<Value(const Site&)>;

/// An output whose replacement has another element type is cast back.
Graph rewrite(const Graph& graph, Facts& facts, Rule rule);

using Replacements = std::map<NodeId, Value>;

/// `roots`, built again with some of the nodes under them replaced. Unlike in `rewrite`, a
/// replacement may read nodes that come later than the one that it replaces.
Values substituted(Values roots, const Replacements& replacements);

/// `cast`, but a 16-bit float that was only widened is given as it was.
Value narrowed_again(const Value& value, ElementType type);

/// The arguments of `value` if it is one call of `function` and nothing more; otherwise none.
Values arguments_of(const Value& value, Function function);

/// The arguments of a sum or a product, in both orders.
std::vector<std::pair<Value, Value>> either_order(const Value& value, Function function);

Values operands_of(const Value& value);

/// k[..., d, n] as [..., n, d]. Some exporters transpose with all the other axes merged.
Value key_rows(const Value& k);

/// The permutation that undoes `order`.
Axes inverse_of(const Axes& order);

/// function(layer, vector): a constant scale or shift of each channel, which is the only reader of
/// a product, a convolution or a norm. The layer's operands 1 and 2 are its weights and its bias.
struct ChannelStep {
  Value layer;
  Function function;  ///< add, subtract, multiply or divide.
  Value vector;
};
std::optional<ChannelStep> as_channel_step(const Site& site);

/// Whether `value` is the number `expected`, to float32 precision. This reads a constant, so it is
/// for the fixed numbers of a formula whose structure has already matched.
bool is_number(const Value& value, double expected);

}  // namespace tenon::passes
