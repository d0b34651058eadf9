// WGSL, as the printers spell it, over the files of backends/webgpu/library.
#pragma once

#include "emit/typed_printer.hpp"

namespace tenon::emit {

/// WGSL has no pointers into arrays, so its statements come from workgroup_printer.hpp.
inline constexpr Dialect wgsl_dialect{
    .number = "f32({})",
    .single_suffix = "f",
    .infinity = "infinity()",
    .not_a_number = "not_a_number()",
    .function = "real_{}({})",
    .loop = "for (var {0} = 0; {0} < {1}; {0}++)",
    .constant = "let {} = {};",
    .variable = "var {} = {};",
};

/// WGSL has neither overloads nor templates, so a type is part of a name, or a constant argument.
inline constexpr TypedDialect typed_wgsl_dialect{
    .plain = wgsl_dialect,
    .type = "{}",
    .to_integer = {"wrapped({1}, {2}, {0})", "truncated({1}, {0})"},
    .to_float = {"to_{0}(as_real({1}, {2}))", "to_{0}({1})"},
    .integer_function = "integer_{}({}, {})",
    .failing_function = "integer_{}({}, {})",
    .integer = "{1}",
    .select = "select({2}, {1}, {0} != 0)",
};

/// The definition of each function of floats that `source` calls, from its one formula.
std::string print_wgsl_formulas(const std::string& source);

}  // namespace tenon::emit
