// Which of a folder's files a compile may replace.
#pragma once

#include "system/write_file.hpp"

namespace tenon::generate {

/// Throws unless each of `files` that is in the folder already was written by Tenon, for the class
/// `name`.
void expect_replaceable(const std::string& folder, const std::string& name, const Files& files);

}  // namespace tenon::generate
