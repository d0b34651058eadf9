// Whole Jacobians, from a sweep for each row or for each column, whichever are fewer.
#pragma once

#include "derive/changes.hpp"

namespace tenon::derive {

/// For each output and then each input, [samples, output, input] if the output's samples are
/// independent, and otherwise [output, input].
std::vector<Values> jacobians(const Values& outputs, const Values& inputs);

/// The same as one tensor, with the samples apart only if all the ports have them. An integer has
/// zeros, and a result that is NaN has a row of NaNs.
Value packed_jacobian(const Values& outputs, const Values& inputs);

}  // namespace tenon::derive
