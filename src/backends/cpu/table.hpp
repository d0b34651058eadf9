// The table of the CPU's kernels. The back end chooses from it, and the census is made from it.
#pragma once

#include "backends/cpu/kernels.hpp"

namespace tenon::cpu {

// Each of these throws if the kernel was left out of a build for a subset of models.

/// Null if the graph should run step by step.
std::unique_ptr<plan::Kernel> choose_fused(const Isa& isa, plan::FusionRequest request);
Choice choose_kernel(const Request& request);
std::unique_ptr<plan::Kernel> choose_copy(const Isa& isa);

}  // namespace tenon::cpu
