// All that a generated program calls, and how to call the program.
#pragma once

#include "dense.hpp"
#include "indexing.hpp"
#include "trees.hpp"

namespace tenon::embed {

/// With the workspace on the stack.
template <class Program, class Value, class Parameter>
TENON_CALLABLE void evaluate(const Parameter* parameters, const Value* inputs, Value* outputs) {
  Value workspace[Program::workspace_size > 0 ? Program::workspace_size : 1];
  Program::evaluate(parameters, inputs, outputs, workspace);
}

}  // namespace tenon::embed
