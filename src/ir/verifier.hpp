// Checks that a graph keeps the rules in ir/primitives.hpp.
#pragma once

#include "ir/graph.hpp"

namespace tenon::ir {

/// Throws an Error that names the first node at fault. Kernels trust what this has checked.
void verify(const Graph& graph);

}  // namespace tenon::ir
