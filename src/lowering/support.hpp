// What a model uses, and which of that Tenon lacks, found without lowering any node.
#pragma once

#include "onnx/model.hpp"

namespace tenon::lowering {

/// The names of the operators in a model's graph, its subgraphs and the functions that it calls.
std::vector<std::string> list_operators(const onnx::Model& model);

/// A line for each operator, opset, input or output that Tenon cannot take.
std::vector<std::string> list_unsupported(const onnx::Model& model);

}  // namespace tenon::lowering
