// The Fortran wrapper of a generated header: a module, and the C++ file that it calls.
#pragma once

#include "generate/compilation.hpp"
#include "generate/generator.hpp"
#include "system/write_file.hpp"

namespace tenon::generate {

/// Throws if the request's name or target does not suit Fortran.
void check_for_fortran(const Request& request);

Files fortran_files(const Compilation& compilation, const std::string& name);

}  // namespace tenon::generate
