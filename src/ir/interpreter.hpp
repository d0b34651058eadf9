// The reference interpreter: plain loops, in double. It is the oracle for every pass and back end,
// and computes the constants that lowering needs.
#pragma once

#include "ir/graph.hpp"

namespace tenon::ir {

/// Computes one node, which is not an Input, a Loop or its Result. Tensors may have any strides.
/// Only a stored tensor and a composite allocate.
void evaluate(const Node& node, Symbols symbols, std::span<const TensorView> operands,
              const TensorView& result);

std::vector<Tensor> interpret(const Graph& graph, Symbols symbols,
                              std::span<const TensorView> inputs);

/// Computes a node that depends on no input, reading the stored tensors that it depends on.
Tensor evaluate_constant(const Graph& graph, NodeId id, Symbols symbols = {},
                         const KnownValues& known = {});

/// `index` as a position in [0, size). Throws if it is out of range.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    fail_input("index {} is out of range for an axis of size {}", index, size);
  }
  return index < 0 ? index + size : index;
}

}  // namespace tenon::ir
