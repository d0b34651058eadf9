// Works out what a mask means, from the arithmetic that builds it.
#pragma once

#include "ir/operations.hpp"

namespace tenon::passes {

/// mask[..., i, j] is zero if key j is in the range of query i and is no padding. Otherwise it is
/// `hidden`. The range has a key or more, and ends with key `first_end` + i - 1.
struct CausalMask {
  ir::Size first_end;
  int64_t window = 0;     ///< Unless it is 0, a range has at most this many keys.
  ir::Value is_unpadded;  ///< As [..., 1, keys]. Empty if no key is padding.
  double hidden = 0;      ///< At most -hiding_mask.
};

/// A key whose mask is this far below another's has a weight of zero, whatever its score.
inline constexpr double hiding_mask = 1e30;

std::optional<CausalMask> as_causal_mask(const ir::Value& mask);

}  // namespace tenon::passes
