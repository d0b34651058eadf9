// How one language of the C family spells what the printers write. Each entry is a fmt pattern.
#pragma once

namespace tenon::emit {

struct Dialect {
  const char* number;  ///< Makes a value of the program's number type from {literal or parameter}.
  const char* single_suffix;
  const char* infinity;
  const char* not_a_number;
  const char* function;  ///< {name}, {arguments}: a row of functions.inc.
  const char* routine;   ///< {name}, {sizes}, {arguments}: a part of tenon/embed, such as `dense`.
  const char* loop;      ///< {index}, {trips}
  const char* constant;  ///< {name}, {value}
  const char* variable;  ///< {name}, {value}
  /// Each gives {name} to the part of an array from {offset}.
  const char* input;
  const char* output;
  const char* parameter;
  const char* local;
  const char* literal;  ///< {name}, {value}: an array of one.
};

/// C++17 over tenon/embed, which is also CUDA and HIP.
inline constexpr Dialect cpp_dialect{
    .number = "Value({})",
    .single_suffix = "F",
    .infinity = "INFINITY",
    .not_a_number = "NAN",
    .function = "math::{}({})",
    .routine = "embed::{}<{}>({})",
    .loop = "for (int {0} = 0; {0} < {1}; ++{0})",
    .constant = "const auto {} = {};",
    .variable = "Value {} = {};",
    .input = "const Value* {} = inputs + {};",
    .output = "Value* {} = outputs + {};",
    .parameter = "const Parameter* {} = parameters + {};",
    .local = "Value* {} = workspace + {};",
    .literal = "const Value {}[] = {{{}}};",
};

}  // namespace tenon::emit
