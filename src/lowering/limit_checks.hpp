// The limits that only lowering can check. Each function throws if its limit is passed.
#pragma once

#include "ir/graph.hpp"
#include "onnx/model.hpp"

namespace tenon::lowering {

/// Checks what is known before any node is lowered: the inputs' ranks, and how far the functions
/// expand. A function that calls itself is invalid.
void check_declarations(const onnx::Model& model);

void check_rank(const Limits& limits, std::string_view subject, int64_t rank);
void check_depth(const Limits& limits, int64_t depth);
void check_function_nodes(const Limits& limits, int64_t nodes);

/// Whether the graph and the count of ONNX values are still small enough to unroll another loop.
inline bool may_unroll(const ir::Graph& graph, int key_count) {
  return graph.size() <= 20'000 && key_count <= 200'000;
}

/// Checks the bytes of the constants that the nodes from `first` on make. A constant with no more
/// elements than an operand, such as a transposed weight, may have any size.
void check_constants(const Limits& limits, const ir::Graph& graph, ir::NodeId first);

}  // namespace tenon::lowering
