// Folders for caches. They are private, because whoever can write to a cache chooses the weights
// and the code that run.
#pragma once

#include <string>

namespace tenon {

/// Makes the folder, and those above it that are missing, for this user alone. One that exists
/// stays as it is. Errors give the cause, and leave the path to the caller.
void make_private_folder(const std::string& folder);

}  // namespace tenon
