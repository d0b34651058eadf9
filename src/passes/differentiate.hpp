// Forward-mode differentiation of a graph.
#pragma once

#include "ir/facts.hpp"
#include "ir/graph.hpp"

namespace tenon::passes {

/// The new graph takes the inputs and then a change (a tangent) of each, and gives the change of
/// each output. The changes have the given type, and an integer's change is zero.
ir::Graph differentiate(const ir::Graph& graph, ir::Facts& facts, ElementType type);

}  // namespace tenon::passes
