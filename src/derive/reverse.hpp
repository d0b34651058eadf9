// Reverse mode: the adjoints of some inputs, given those of some values.
#pragma once

#include "derive/changes.hpp"

namespace tenon::derive {

/// A loop is run again unless it comes from `with_recorded_states`.
Values adjoints_of(const Values& inputs, const Values& outputs, const Values& adjoints);

}  // namespace tenon::derive
