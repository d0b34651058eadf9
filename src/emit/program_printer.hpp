// Prints a per-sample program as the body of a function, in loops that a person can read.
#pragma once

#include "emit/expression_printer.hpp"
#include "sample/program.hpp"

namespace tenon::emit {

/// Each node whose integer arithmetic cannot be done in floats, and why.
std::vector<std::string> list_unprintable(const ir::Graph& graph);

struct PrintedProgram {
  std::string text;
  /// Whether the text needs a `guard`, which the caller declares and applies to the outputs.
  bool uses_guard;
};

/// `names` has an identifier for each buffer, and the buffers have their offsets.
PrintedProgram print_program(const sample::Program& program, const std::vector<std::string>& names,
                             const Dialect& dialect, int depth);

/// One statement, whose buffers the caller has declared.
void print_statement(const sample::Program& program, const sample::Statement& statement,
                     const std::vector<std::string>& names, const Dialect& dialect, Source& out,
                     ExpressionPrinter& expressions);

}  // namespace tenon::emit
