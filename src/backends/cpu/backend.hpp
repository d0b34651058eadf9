// The CPU back end.
#pragma once

#include "plan/backend.hpp"

namespace tenon::cpu {

/// The instruction sets that this processor can run, best first.
std::vector<std::string> available_isas();

/// An empty `isa` picks the best.
std::unique_ptr<plan::Backend> make_backend(const std::string& isa);

/// float32 operations a second, and copied bytes a second, over all workers.
std::pair<double, double> measure_limits(const std::string& isa, Workers& workers);

}  // namespace tenon::cpu
