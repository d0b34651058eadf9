// An ir::Region as one kernel, and a small second one that finishes its sums.
#pragma once

#include "backends/cuda/kernels.hpp"

namespace tenon::cuda {

bool has_region_kernel(const ir::Region& region, bool has_tensor_cores);
std::optional<Choice> choose_region(const Request& request);

}  // namespace tenon::cuda
