// Reads a weights file of release 0.1.0, in which some operators had other tensors than today.
#pragma once

#include "generate/compilation.hpp"
#include "tenon/embed/safetensors.hpp"

namespace tenon::generate {

/// Gives the compilation's parameters the file's values. Throws if the file is of another model,
/// or has values that those parameters cannot express.
void take_released_tensors(const embed::Safetensors& file, Compilation& compilation);

}  // namespace tenon::generate
