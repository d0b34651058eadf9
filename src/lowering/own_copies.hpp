// Helps a pass to change a subgraph or a function differently at each place that uses it.
#pragma once

#include "base/function_ref.hpp"
#include "onnx/model.hpp"

namespace tenon::lowering {

/// Whether `test` holds for the model's graph or a function's, or for a subgraph of those.
bool any_graph(const onnx::Model& model, FunctionRef<bool(const onnx::Graph&)> test);

/// Gives each call a function of its own. Throws if that would pass the model's limits.
void separate_calls(onnx::Model& model);
/// The function that a node calls, or null.
onnx::Function* callee_of(onnx::Model& model, const onnx::Node& node);

/// Replaces the subgraph in an attribute by a copy, and returns that. Null for any other attribute.
onnx::Graph* own_subgraph(onnx::Attribute& attribute);

}  // namespace tenon::lowering
