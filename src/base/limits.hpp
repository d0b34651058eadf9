// The limits by name, and the error for a model that exceeds a limit.
#pragma once

#include <string>
#include <string_view>

#include "tenon/limits.hpp"

namespace tenon {

using Limit = std::int64_t Limits::*;

/// Throws if there is no limit of that name, or it cannot have that value.
void set_limit(Limits& limits, std::string_view name, std::int64_t value);
/// Throws if a limit has a value that it cannot have.
void check_limits(const Limits& limits);

/// "`subject`, which passes the limit nodes=1000000"
[[noreturn]] void fail_limit(const Limits& limits, Limit limit, const std::string& subject);

}  // namespace tenon
