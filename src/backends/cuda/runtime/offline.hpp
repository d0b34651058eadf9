// A queue with no GPU behind it. It hands over the launches that a run would make.
#pragma once

#include <functional>

#include "backends/cuda/runtime/recorder.hpp"

namespace tenon::cuda {

/// Gets the launches of each stage of a run.
using TakeLaunches = std::function<void(const Device&, Commands&)>;

std::unique_ptr<plan::Queue> make_offline_queue(const Device& device, TakeLaunches take);

/// Memory that is aligned as a device's, and that nothing may read or write.
std::shared_ptr<void> placeholder_memory();

}  // namespace tenon::cuda
