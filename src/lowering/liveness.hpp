// Which of a model's stored tensors its outputs can reach, before anything is lowered.
#pragma once

#include <set>

#include "onnx/model.hpp"

namespace tenon::lowering {

using TensorSet = std::set<const StoredTensor*>;

/// Leaves out the tensors that only the `skipped` branches use.
TensorSet reachable_tensors(const onnx::Model& model,
                            const std::set<const onnx::Graph*>& skipped = {});

/// Keeps only these outputs, in this order, and the nodes that they need. Throws for a name that
/// the model does not give.
void select_outputs(onnx::Model& model, const std::vector<std::string>& names);

}  // namespace tenon::lowering
