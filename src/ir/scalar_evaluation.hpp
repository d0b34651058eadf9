// The reference meaning of the scalar functions: in double, with the C library's functions, and
// then rounded to the instruction's type.
#pragma once

#include "ir/expression.hpp"

namespace tenon::ir {

/// results[i] = function(arguments[0][i], ...), not yet narrowed. `type` is that of the last
/// argument. Integer division by zero is an error.
void evaluate(Function function, ElementType type, const std::array<const Scalar*, 3>& arguments,
              std::int64_t count, Scalar* results);

inline Scalar evaluate(Function function, ElementType type, Scalar a, Scalar b) {
  Scalar result;
  evaluate(function, type, {&a, &b}, 1, &result);
  return result;
}

/// Operands are broadcast along their axes of size 1. The result may be one of them.
void evaluate(const Expression& expression, std::span<const TensorView> operands,
              const TensorView& result);

}  // namespace tenon::ir
