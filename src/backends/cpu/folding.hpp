// Computes constants with the CPU's kernels, for any back end.
#pragma once

#include "ir/graph.hpp"

namespace tenon::cpu {

/// Like `ir::evaluate`, and in the same precision, so that a generated header has the same weights.
void fold_constant(const ir::Node& node, std::span<const TensorView> operands,
                   const TensorView& result);

}  // namespace tenon::cpu
