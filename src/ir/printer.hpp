// The IR as text. A primitive's text holds all its settings, so it also serves as its identity.
#pragma once

#include "ir/graph.hpp"

namespace tenon::ir {

/// "matmul"
const char* name_of(const Primitive& primitive);
const char* name_of(Reduction kind);
const char* name_of(Recurrent::Cell cell);

/// "float32[s0, 4]"
std::string to_string(const TensorType& type);
/// "reduce{sum over 1, 2}"
std::string to_string(const Primitive& primitive);
/// One line a node.
std::string to_string(const Graph& graph);

}  // namespace tenon::ir
