// Class labels that are strings. Only numbers enter the IR, so before lowering each string becomes
// its position in a list of classes, and the model's outputs keep those lists.
#pragma once

#include "onnx/model.hpp"

namespace tenon::lowering {

/// An output of strings becomes int64, and its `classes` name the positions. A ZipMap's output gets
/// `classes` too. Returns a line for each use of a string that a position cannot stand in for.
std::vector<std::string> number_strings(onnx::Model& model);

}  // namespace tenon::lowering
