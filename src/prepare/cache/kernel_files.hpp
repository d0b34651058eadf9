// Compiled GPU kernels on disk: where they are, their format, and the limit on their total size.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/hash.hpp"

namespace tenon::prepare {

inline constexpr std::string_view kernel_extension = ".kernel";

/// $XDG_CACHE_HOME/tenon, or else ~/.cache/tenon. Empty if there is no home.
std::filesystem::path default_cache_dir();
std::filesystem::path kernel_folder(const std::filesystem::path& cache_dir);
std::filesystem::path kernel_path(const std::filesystem::path& folder, const std::string& name,
                                  const Digest& key);

/// The machine code. Empty if the file is missing or damaged, or has another format.
std::string read_kernel(const std::filesystem::path& path);
/// Updates the file's time, since the least recently used kernels are removed first.
void mark_used(const std::filesystem::path& path);
/// If the folder then holds too much, the kernels that were used longest ago are removed.
void write_kernel(const std::filesystem::path& path, std::string_view code);

}  // namespace tenon::prepare
