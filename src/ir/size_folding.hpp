// Shape arithmetic, done while building: Shape -> Gather -> Concat -> Reshape leaves no node.
#pragma once

#include "ir/builder.hpp"

namespace tenon::ir {

/// The most elements that a tensor of sizes may have.
inline constexpr int64_t most_sizes = 64;

/// The elements of a Sizes node, or of a small constant of a type that shapes and conditions have.
std::optional<std::vector<Size>> as_sizes(const Value& value);

/// The elements of a node that is about to be added, if they follow from operands that are sizes.
std::optional<std::vector<Size>> fold_sizes(const Primitive& primitive, const Values& operands,
                                            const TensorType& type);

/// Whether a guard only says that a size fits the type in which the model carries it.
bool is_range_guard(const Condition& guard);

/// Marks the symbols used by a node that depends on no input, and by its ancestors as far as the
/// `known` nodes.
void mark_symbols(const Graph& graph, NodeId id, std::vector<bool>& marks,
                  const KnownValues& known = {});
void mark_symbols(const std::vector<Size>& sizes, std::vector<bool>& marks);

/// The value of a node that depends on no input. Each symbol that the value depends on is fixed at
/// the current call's value, with a guard.
Tensor evaluate_now(const Value& value);

}  // namespace tenon::ir
