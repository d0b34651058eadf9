// Finds the stored codes behind a constant of floats.
#pragma once

#include "passes/rewrite.hpp"

namespace tenon::passes {

/// An equal Dequantise node, with any casts, views and splits of axes folded into it. Empty if the
/// value is not made so from narrow weights.
Value as_dequantise(const Value& constant);

}  // namespace tenon::passes
