// Writes a file whole or not at all.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tenon {

/// Writes `parts` one after another, and makes missing folders. An existing file is replaced only
/// once the new one is complete. Errors give the cause, and leave the path to the caller.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

}  // namespace tenon
