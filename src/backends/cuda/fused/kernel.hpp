// One kernel for a whole graph whose samples are independent.
#pragma once

#include "backends/cuda/runtime/device.hpp"
#include "plan/backend.hpp"

namespace tenon::cuda {

/// Null if the program does not suit one kernel, so that separate steps would be quicker.
std::unique_ptr<plan::Kernel> fuse_samples(const Device& device, plan::FusionRequest request);

}  // namespace tenon::cuda
