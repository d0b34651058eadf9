// One kernel for a whole graph whose samples are independent.
#pragma once

#include "backends/cuda/runtime/device.hpp"
#include "plan/backend.hpp"

namespace tenon::cuda {

/// Nothing if samples mix, or if the kernels for single nodes would be quicker.
std::unique_ptr<plan::Kernel> fuse_samples(const Device& device, plan::FusionRequest request);

}  // namespace tenon::cuda
