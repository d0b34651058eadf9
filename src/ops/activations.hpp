// The activation that ONNX Runtime's optimiser fuses into a product or a convolution.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// Applies the node's attribute `activation`, if it has one. `settings` are that operator's own.
Value fused_activation(const Node& node, const Value& x, std::vector<float> settings);

}  // namespace tenon::ops
