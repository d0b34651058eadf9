// Options and descriptions cross to and from JavaScript as JSON, in the form of src/api.d.ts.
#pragma once

#include <nlohmann/json.hpp>

#include "tenon/tenon.hpp"

namespace tenon::js {

using Json = nlohmann::json;

/// src/options.js has checked the names and the types.
Options options_from(const Json& given);

/// Throws if an input or an output is more than numbers or class labels.
void require_numbers(const Engine& engine);

Json describe(const Engine& engine);
Json describe(const PlanSummary& plan);
Json describe(const Stats& stats);
Json describe(const std::vector<StepProfile>& steps);

}  // namespace tenon::js
