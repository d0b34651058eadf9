// What the pass `narrow-activations` and the kernels behind it agree on. The pass changes only the
// types of values, and only between the nodes of ir::AnyMixingHalves.
#pragma once

#include "ir/graph.hpp"

namespace tenon::passes {

/// The 16-bit type to which a product or a convolution may round both its operands: the one that
/// the caller has `accepted`, or else the one in which the model has them both. Undefined if there
/// is none, or unless the weights are constant, and one matrix for each group.
ElementType half_of_product(const ir::Graph& graph, const ir::Node& node, ElementType accepted);

}  // namespace tenon::passes
