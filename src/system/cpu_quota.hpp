// The share of the processors that a container or a batch system gives this process.
#pragma once

#include <optional>
#include <string>

namespace tenon {

/// The tightest quota of the process's cgroup and of those above it, in either version of cgroups,
/// rounded up to whole cores. Empty if there is none. `root` holds /proc and /sys.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace tenon
