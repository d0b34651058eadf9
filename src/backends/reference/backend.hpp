// The back end that runs the interpreter on the graph as it was lowered, with no optimisation.
#pragma once

#include "plan/backend.hpp"

namespace tenon::reference {

std::unique_ptr<plan::Backend> make_backend();

}  // namespace tenon::reference
