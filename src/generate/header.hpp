// The text of a generated header, and of the runtime headers that go beside it.
#pragma once

#include "generate/compilation.hpp"
#include "generate/generator.hpp"
#include "system/write_file.hpp"

namespace tenon::generate {

/// Throws unless a generated class can have this name.
void check_class_name(const std::string& name);

std::string header_text(const Compilation& compilation, const Request& request,
                        const std::string& tensors_hash);

/// The value of one of a header's string constants, or nothing.
std::optional<std::string> constant_in(const std::string& header, const std::string& name);
/// The tensors that a generated header loads, each with its type and shape: "F32[2, 3]".
std::map<std::string, std::string> tensors_in(const std::string& header);

}  // namespace tenon::generate
