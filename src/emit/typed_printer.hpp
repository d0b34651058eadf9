// Prints a scalar expression in which every value keeps its own element type.
#pragma once

#include "emit/dialect.hpp"
#include "ir/expression.hpp"

namespace tenon::emit {

/// How a language spells typed values. Each entry is a fmt pattern.
struct TypedDialect {
  const Dialect& plain;
  const char* type;  ///< {name}
  /// {type}, {value}, {old type}: to an integer and to a float, from an integer and from a float.
  std::array<const char*, 2> to_integer;
  std::array<const char*, 2> to_float;
  const char* integer_function;  ///< {name}, {arguments}, {their type}
  const char* failing_function;  ///< The same, for a function that reports a division by zero.
  const char* integer;           ///< {bits}, {the low 32 of them, signed}
  const char* select;            ///< {condition}, {yes}, {no}
};

/// Over backends/cuda/device/elements.cuh.
inline constexpr TypedDialect cuda_dialect{
    .plain = cpp_dialect,
    .type = "element::{}",
    .to_integer = {"convert<{}>({})", "convert<{}>({})"},
    .to_float = {"convert<{}>({})", "convert<{}>({})"},
    .integer_function = "integers::{}({})",
    .failing_function = "integers::{}({}, alarm)",
    .integer = "{:#x}ULL",
    .select = "{} ? {} : {}",
};

std::string type_text(ElementType type, const TypedDialect& dialect);
std::string literal_text(Scalar value, ElementType type, const TypedDialect& dialect);

/// The statements of a function that returns the result. Its operands are named x0, x1, ...
std::string print_typed(const ir::Expression& expression, const TypedDialect& dialect);

}  // namespace tenon::emit
