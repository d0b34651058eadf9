// Adapts a model's inputs and outputs to what the user asks for and what the IR can hold.
#pragma once

#include "onnx/model.hpp"

namespace tenon::lowering {

/// Turns the named optional inputs into required ones, after the other inputs, and drops their
/// initializers. Throws for a name that is not an optional input.
void override_initializers(onnx::Model& model, const std::vector<std::string>& names);

/// Every model goes through this before it is lowered. Returns a line for each operator, opset,
/// input, output or use of a value that Tenon cannot take.
std::vector<std::string> adapt_ports(onnx::Model& model, const std::vector<std::string>& overrides);

}  // namespace tenon::lowering
