// A run on a device that only goes through its launches, and computes nothing.
#pragma once

#include "plan/queue.hpp"

namespace tenon::plan {

/// Runs `launches`, and then interprets the plan's graph if an output has storage, since the next
/// stage depends on what this one gives. Every tensor is on the host.
std::unique_ptr<Runnable> dry_run(const Plan& plan, std::unique_ptr<Runnable> launches);

}  // namespace tenon::plan
