// Forward mode: the tangents of some values, given those of some inputs.
#pragma once

#include "derive/changes.hpp"

namespace tenon::derive {

Values tangents_of(const Values& outputs, const Values& inputs, const Values& tangents);

/// `values`, and then those tangents. A loop runs once for both.
Values with_tangents(Values values, const Values& outputs, const Values& inputs,
                     const Values& tangents);

}  // namespace tenon::derive
