// Carries the values of a weights file into the tensors that today's header takes.
#pragma once

#include "generate/compilation.hpp"
#include "generate/generator.hpp"

namespace tenon::generate {

/// Replaces the compilation's values by those of `request.from_weights`, which this release or an
/// earlier one wrote for the same model. They may have been trained further since.
void carry_weights(const Request& request, Compilation& compilation);

}  // namespace tenon::generate
