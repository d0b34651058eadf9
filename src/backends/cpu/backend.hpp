// The CPU back end.
#pragma once

#include "plan/backend.hpp"
#include "plan/census.hpp"
#include "tenon/tenon.hpp"

namespace tenon::cpu {

/// The instruction sets that this processor can run, best first.
std::vector<std::string> available_isas();

/// An empty `isa` picks the best. Of the precisions, only "fast" differs from "model" on a CPU.
std::unique_ptr<plan::Backend> make_backend(const std::string& isa,
                                            const std::string& precision = "model");

plan::Census census();

/// A back end that adds each kernel to `launched` as it is chosen. It serves one thread.
std::unique_ptr<plan::Backend> make_census_backend(const Options& options,
                                                   const std::string& architecture,
                                                   plan::Launched& launched);

/// float32 operations a second, and copied bytes a second, over all workers.
MachineLimits measure_limits(const Options& options);

}  // namespace tenon::cpu
