// A generated folder in the form that programs written for PONNI expect.
#pragma once

#include "system/write_file.hpp"
#include "tenon/embed/safetensors.hpp"

namespace tenon::generate {

/// Turns the weights into weights.ponni, and adds ponni::generated::NAME to a Kokkos header.
void adapt_for_ponni(const std::string& name, bool is_double, Files& files);

/// Whether this is a .ponni file. Throws std::runtime_error if it is a damaged one.
bool check_if_ponni(const embed::Safetensors& file);

}  // namespace tenon::generate
