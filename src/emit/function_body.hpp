// A scheduled program as the body of the C++ function `evaluate(parameters, inputs, outputs,
// workspace)`.
#pragma once

#include "sample/schedule.hpp"

namespace tenon::emit {

/// An identifier for each buffer. The prefix gives its role, and keeps it from being a keyword.
std::vector<std::string> name_buffers(const sample::Program& program);

/// It uses the constant `num_outputs`.
std::string print_body(const sample::Schedule& schedule, const std::vector<std::string>& names);

}  // namespace tenon::emit
