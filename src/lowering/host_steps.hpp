// Which of a model's nodes run on the host, as far as that is known without a call.
#pragma once

#include "lowering/stage.hpp"

namespace tenon::lowering {

/// A line for the step that ends `stage`, and one for each node after it that may need the host.
std::vector<std::string> list_host_steps(const Stage& stage);
/// The same, when not even the first stage can be lowered yet.
std::vector<std::string> list_host_steps(const Continuation& rest);

}  // namespace tenon::lowering
