// Only numbers enter the IR. This finds what else each value of a model holds, checks that its
// readers take that, and makes numbers stand in for it.
#pragma once

#include "onnx/model.hpp"

namespace tenon::lowering {

/// Strings become positions in a list. A port that held more than numbers keeps its declaration as
/// `stated`, or gets `classes` if it is an output whose strings are all known. Returns a line for
/// each use of a value that Tenon cannot take.
std::vector<std::string> number_contents(onnx::Model& model);

}  // namespace tenon::lowering
