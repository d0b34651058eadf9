// The scalar functions that a build has.
#pragma once

#include "base/build_subset.hpp"
#include "ir/expression.hpp"

namespace tenon::ir {

/// The functions below link large tables from the C library, and each comes from one operator
/// alone. So a build for a subset of operators keeps a function only with that operator, or with an
/// operator whose derivative uses the function: Sinh's uses cosh.
constexpr bool is_kept(Function function) {
  const auto has = [](std::string_view name) {
    return tenon::is_kept(&BuildSubset::operators, name);
  };
  // clang-format off
  switch (function) {
    case Function::tan: return has("Tan");
    case Function::asin: return has("Asin");
    case Function::acos: return has("Acos");
    case Function::atan: return has("Atan");
    case Function::sinh:
    case Function::cosh: return has("Sinh") || has("Cosh");
    case Function::asinh: return has("Asinh");
    case Function::acosh: return has("Acosh");
    case Function::atanh: return has("Atanh");
    default: return true;
  }
  // clang-format on
}

}  // namespace tenon::ir
