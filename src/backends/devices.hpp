// The table of devices. A new back end is a folder beside this file, and a row of the table.
#pragma once

#include "plan/device.hpp"

namespace tenon::backends {

/// For a name such as "cpu" or "cuda:1". Throws if there is no such kind, or this build lacks it.
const plan::DeviceKind& find_device(const std::string& name);

/// The back end for `options.device`.
std::unique_ptr<plan::Backend> make_backend(const Options& options);

}  // namespace tenon::backends
