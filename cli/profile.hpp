// tenon bench --profile: where the time of a run goes.
#pragma once

#include "report.hpp"

namespace tenon::cli {

/// Prints the totals by kernel and the slowest steps. Returns the totals and all the steps.
Json report_profile(Context& context, std::span<const ConstTensorView> inputs,
                    const Options& options, const Report& report);

}  // namespace tenon::cli
