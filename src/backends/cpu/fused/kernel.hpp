// A whole per-sample program as one kernel. Samples go through it a tile at a time, so no layer's
// result ever reaches memory, and memory does not grow with the batch.
#pragma once

#include "backends/cpu/simd/routines.hpp"
#include "plan/backend.hpp"

namespace tenon::cpu {

/// Null if the program has a statement that the kernel lacks, or would run better step by step.
std::unique_ptr<plan::Kernel> fuse_samples(const Isa& isa, plan::FusionRequest request);

}  // namespace tenon::cpu
