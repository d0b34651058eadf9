// Writes a file whole or not at all.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace tenon {

/// Writes `parts` one after another, and makes missing folders. An existing file is replaced only
/// once the new one is complete. Errors give the cause, and leave the path to the caller.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

/// Contents by their paths within a folder.
using Files = std::map<std::string, std::string>;

/// Replaces no file until all are complete, and removes the folders that it made if it fails.
/// Errors name the file.
void write_files(const std::string& folder, const Files& files);

}  // namespace tenon
