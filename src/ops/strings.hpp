// What the operators on strings share.
#pragma once

#include "ops/table.hpp"

namespace tenon::ops {

/// The rule of an operator whose operands are all strings, and so is its first result or none.
ContentsList from_strings(RuleSite& site, bool gives_strings);
inline ContentsList strings_to_strings(RuleSite& site) { return from_strings(site, true); }

/// The positions of some strings, for each element of a tensor.
using Pieces = std::vector<std::vector<int64_t>>;

/// The pieces along a new last axis, with `filler` after those of the shorter lists.
Tensor padded_pieces(Dims shape, const Pieces& pieces, int64_t filler);

}  // namespace tenon::ops
