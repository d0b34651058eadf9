// Numbers as people and their programs write them in a cell. `mark` is the decimal mark: '.' or
// ','.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tensor/scalar.hpp"

namespace tenon::formats {

/// Changes only ASCII letters.
std::string lower_case(std::string_view cell);

/// Takes a sign, an exponent with E or Fortran's D, nan and inf, true and false, and digits in
/// groups of three. Empty if the cell is no number, or one that `type` cannot hold.
std::optional<Scalar> parse_number(std::string_view cell, char mark, ElementType type);

bool is_number(std::string_view cell, char mark);
inline bool is_number(std::string_view cell) {
  return is_number(cell, '.') || is_number(cell, ',');
}

/// Whether a cell belongs among data rather than in a title or a header: it is a number, a word for
/// a missing one such as "n/a", or a near miss such as "12%".
bool looks_like_data(std::string_view cell);

}  // namespace tenon::formats
