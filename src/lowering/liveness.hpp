// Which of a model's stored tensors its outputs can reach, before anything is lowered.
#pragma once

#include <set>

#include "onnx/model.hpp"

namespace tenon::lowering {

using TensorSet = std::set<const StoredTensor*>;

/// Leaves out the tensors that only the `skipped` branches use.
TensorSet reachable_tensors(const onnx::Model& model,
                            const std::set<const onnx::Graph*>& skipped = {});

/// In the order of the names. Throws for a name that is not among them.
std::vector<onnx::ValueInfo> outputs_named(const std::vector<onnx::ValueInfo>& all,
                                           const std::vector<std::string>& names);

/// Keeps only these outputs, and the nodes that they need.
void select_outputs(onnx::Model& model, const std::vector<std::string>& names);

}  // namespace tenon::lowering
